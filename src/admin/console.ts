// Serves the console's static files. The browser fetches all data from the admin API, with the operator's key.
import { Hono } from "hono";
import { etag } from "hono/etag";
import { SCRIPT, STYLE } from "#console";
import { GatewayError } from "../core/errors.ts";
import type { AppEnv } from "../gateway/http.ts";
import { createResponse } from "../gateway/http.ts";

const PAGE = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Sluice</title>
<link rel="icon" href="/console/icon.svg">
<link rel="stylesheet" href="/console/style.css">
<script type="module" src="/console/main.js"></script>
<body><noscript>The console needs JavaScript.</noscript></body>
</html>`;

const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">
<rect width="24" height="24" rx="6" fill="#0e7fa5"/>
<path d="M6 5.5v5M18 5.5v5M6 8h12M5 14q1.75-2 3.5 0t3.5 0 3.5 0 3.5 0M5 18q1.75-2 3.5 0t3.5 0 3.5 0 3.5 0"
 fill="none" stroke="#fff" stroke-width="1.7" stroke-linecap="round"/>
</svg>`;

const FILES = [
  { path: "/", type: "text/html", text: PAGE },
  { path: "/main.js", type: "text/javascript", text: SCRIPT },
  { path: "/style.css", type: "text/css", text: STYLE },
  { path: "/icon.svg", type: "image/svg+xml", text: ICON },
];

const CSP_DIRECTIVES = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // Trusted Types without a policy: no code can assign a string to an HTML sink.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

const HEADERS = {
  "content-security-policy": CSP_DIRECTIVES.join("; "),
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  // Revalidated on every load, so that a cached script is never used with an upgraded gateway.
  "cache-control": "no-cache",
};

export const consoleApp = new Hono<AppEnv>();

consoleApp.use((c, next) => {
  if (c.env.SLUICE_ADMIN_KEY?.trim()) return next();
  throw new GatewayError("not-found", "The console is off. Set SLUICE_ADMIN_KEY to turn it on.");
});

for (const { path, type, text } of FILES) {
  consoleApp.get(path, etag(), (c) =>
    createResponse(c, 200, text, { ...HEADERS, "content-type": `${type}; charset=utf-8` }),
  );
}
