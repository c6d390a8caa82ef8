import { fileURLToPath } from "node:url";

/** The directory of package.json. This module is two levels below it, both in src and in dist. */
export const PACKAGE_ROOT = fileURLToPath(new URL("../..", import.meta.url));

export const IS_CHECKOUT = import.meta.url.endsWith(".ts");
