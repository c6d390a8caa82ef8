import { BlockList, isIP } from "node:net";
import { InvalidArgumentError } from "commander";

/** A single label, or a name reserved for private networks. */
const PRIVATE_HOSTNAME_PATTERN = /^[^.]+$|\.(?:localhost|local|internal|lan|home\.arpa)$/;
const PRIVATE_ADDRESSES = new BlockList();
PRIVATE_ADDRESSES.addAddress("0.0.0.0");
PRIVATE_ADDRESSES.addSubnet("127.0.0.0", 8);
PRIVATE_ADDRESSES.addSubnet("10.0.0.0", 8);
PRIVATE_ADDRESSES.addSubnet("172.16.0.0", 12);
PRIVATE_ADDRESSES.addSubnet("192.168.0.0", 16);
PRIVATE_ADDRESSES.addSubnet("100.64.0.0", 10);
PRIVATE_ADDRESSES.addSubnet("::", 127, "ipv6");
PRIVATE_ADDRESSES.addSubnet("fc00::", 7, "ipv6");

/** Returns the gateway's base URL. Rejects a URL to which the admin key cannot be sent safely. */
export function parseGatewayUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new InvalidArgumentError("Expected an http or https URL, with no user name.");
  }
  if (url.protocol === "http:" && !isPrivateHost(url.hostname)) {
    throw new InvalidArgumentError(
      "An http URL with a public host would send the admin key unencrypted. Use https, a private address or an SSH tunnel.",
    );
  }
  // Also accept the URL of the API, the admin API or the console.
  return url.origin + url.pathname.replace(/(\/(v1|admin|console))?\/*$/, "");
}

function isPrivateHost(hostname: string): boolean {
  const host = hostname.replace(/^\[|\]$|\.$/g, "");
  const ipVersion = isIP(host);
  return ipVersion === 0
    ? PRIVATE_HOSTNAME_PATTERN.test(host)
    : PRIVATE_ADDRESSES.check(host, ipVersion === 4 ? "ipv4" : "ipv6");
}
