import type { Attempt, RequestLabels, RequestRecord } from "../../telemetry/request-record.ts";
import type { RequestAccounting } from "../../tenants/client/request-accounting.ts";
import type { GatewayContext } from "../env.ts";
import type { MemoryReservation } from "../memory/reservation.ts";

/** A request in progress: the resources to release when it ends, and the facts from which its record is built. */
export interface ActiveRequest {
  readonly id: string;
  readonly worker: GatewayContext;
  readonly startedAt: number;
  readonly labels: RequestLabels;
  readonly attempts: Attempt[];
  /** Set once the response's status has been sent. */
  status?: number;
  memory?: MemoryReservation;
  accounting?: RequestAccounting;
  /** Runs after the request has ended. */
  onRecord?(record: RequestRecord): Promise<void>;
}
