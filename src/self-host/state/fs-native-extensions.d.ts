// Version 1.6.0 has its own types, but crashes Node 20 when it is loaded.
declare module "fs-native-extensions" {
  /** Takes an exclusive lock on the open file description of `fd`. False if another one has it. */
  export function tryLock(fd: number): boolean;
}
