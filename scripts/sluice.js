#!/usr/bin/env node
// A checkout runs the sources, so that it is never stale. The published package has only the build output.
import { existsSync } from "node:fs";

const source = new URL("../src/cli/main.ts", import.meta.url);
const isCheckout = existsSync(source);
// Node 20 cannot run TypeScript.
if (isCheckout) (await import("tsx/esm/api")).register({ tsconfig: false });
await import((isCheckout ? source : new URL("../dist/cli/main.js", import.meta.url)).href);
