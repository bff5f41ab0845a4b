// The console in a real Chromium. All parts share one server and one browser.

import "./console/pages.js";
import "./console/forms.js";
import "./console/playground.js";
import "./console/explaining.js";
import "./console/markup.js";
import "./console/access.js";
