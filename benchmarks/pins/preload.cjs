// For `node --require`: rewrites Google's addresses to PRACTICE_URL, and refuses every other.
const http = require("http");
const https = require("https");
const net = require("net");

const port = Number(new URL(process.env.PRACTICE_URL).port);
const LOOPBACK = "127.0.0.1";
const GOOGLE = new Set(["gmail.googleapis.com", "www.googleapis.com", "oauth2.googleapis.com"]);

function refuse(where) {
  throw new Error(`pinned to the practice mailbox: refused ${where}`);
}

https.request = (options, ...rest) => {
  if (!GOOGLE.has(options.hostname)) refuse(options.hostname ?? options);
  const local = { protocol: "http:", host: LOOPBACK, hostname: LOOPBACK, port, agent: undefined };
  return http.request({ ...options, ...local }, ...rest);
};

// Every TCP and TLS client, `fetch` included, passes through here before any name is looked up.
const connect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (...given) {
  const [to] = given.flat();
  if (to.path || to.host !== LOOPBACK || Number(to.port) !== port) refuse(`${to.host}:${to.port}`);
  return connect.apply(this, given);
};
