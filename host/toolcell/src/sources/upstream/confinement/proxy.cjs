// Sends Node's `fetch`, `http` and `https` through the proxy, in the releases that ignore NODE_USE_ENV_PROXY.

const http = require("node:http");
const https = require("node:https");
const net = require("node:net");
const tls = require("node:tls");

const DISPATCHER = Symbol.for("undici.globalDispatcher.1");

function install(proxy) {
  function tunnel(host, port, tlsOptions, done) {
    const path = `${net.isIPv6(host) ? `[${host}]` : host}:${port}`;
    const asked = http.request({ host: proxy.hostname, port: proxy.port, method: "CONNECT", path, agent: false });
    asked.once("error", done).end();
    asked.once("connect", (answer, socket, rest) => {
      if (answer.statusCode !== 200) {
        socket.destroy();
        return done(new Error(String(rest).trim() || `the proxy answered ${answer.statusCode}`));
      }
      done(null, tlsOptions ? tls.connect({ ...tlsOptions, host, socket }) : socket);
    });
  }

  http.globalAgent.createConnection = (options, done) => {
    // A client that reads the variables itself is already on its way to the proxy.
    if (options.host === proxy.hostname && String(options.port) === proxy.port) return net.connect(options);
    tunnel(options.host, options.port, null, done);
  };
  https.globalAgent.createConnection = (options, done) => tunnel(options.host, options.port, options, done);

  // Node makes the dispatcher of `fetch` at the first use of such a class, and exports that dispatcher's class nowhere.
  const Agent = globalThis.Response && globalThis[DISPATCHER]?.constructor;
  if (!Agent) return;
  globalThis[DISPATCHER] = new Agent({
    connect({ hostname, protocol, port }, done) {
      const secure = protocol === "https:" && { servername: net.isIP(hostname) ? undefined : hostname };
      tunnel(hostname, port || (secure ? 443 : 80), secure, done);
    },
  });
}

if (process.env.HTTPS_PROXY && !process.allowedNodeEnvironmentFlags.has("--use-env-proxy")) {
  install(new URL(process.env.HTTPS_PROXY));
}
