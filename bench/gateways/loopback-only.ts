/**
 * Preloaded into a Node peer that would listen on every interface. The peer binds a free loopback port instead, sends
 * the address to the benchmark over IPC, and exits when the benchmark does.
 */
import { Server } from "node:http";
import { Server as NetServer } from "node:net";
import { HOST } from "./target.ts";

Server.prototype.listen = function (this: Server): Server {
  NetServer.prototype.listen.call(this, { port: 0, host: HOST }, () => process.send?.(this.address()));
  return this;
};

process.on("disconnect", () => process.exit());
