// The JavaScript SDK in `guest-sdk/js`, where `npm ci` must have run.

import "./js-sdk/signatures.js";
import "./js-sdk/commands.js";
import "./js-sdk/components.js";
import "./js-sdk/libraries.js";
import "./js-sdk/values.js";
import "./js-sdk/servers.js";
import "./js-sdk/platform.js";
