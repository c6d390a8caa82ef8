import { expect, it } from "vitest";
import { parseGatewayUrl } from "../../../src/cli/remote/gateway-url.ts";

it.each([
  "https://api.example.com",
  "http://127.0.0.1:8787",
  "http://[::1]:8787",
  "http://10.0.0.5:8787",
  "http://sluice:8787",
  "http://sluice.internal",
])("accepts %s", (url) => expect(parseGatewayUrl(`${url}/v1/`)).toBe(url));

it.each(["http://api.example.com", "http://localhost.example.com", "http://203.0.113.5:8787", "http://[2001:db8::1]"])(
  "rejects %s, which would receive the admin key unencrypted",
  (url) => expect(() => parseGatewayUrl(url)).toThrow(/unencrypted/),
);
