// The console in a real Chromium. All parts share one server and one browser.

import "./console/pages.js";
import "./console/forms.js";
import "./console/playground.js";
import "./console/explaining.js";
import "./console/markup.js";
import "./console/access.js";
import "./console/users.js";
import "./console/approvals.js";
import "./console/scripts.js";
import "./console/files.js";
import "./console/keys.js";
import "./console/tenants.js";
import "./console/sign-in.js";
