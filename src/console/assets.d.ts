// The types of `#console`, which src/self-host/console-module.ts builds from this directory.
export const SCRIPT: string;
export const STYLE: string;
