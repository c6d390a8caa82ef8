import type * as z from "zod";
import type { GatewayContext } from "../../gateway/env.ts";
import type { ControlClient } from "../control-client.ts";

type PathParams<Path> = Path extends `${string}:${infer Rest}`
  ? Rest extends `${infer Name}/${infer Tail}`
    ? Name | PathParams<Tail>
    : Rest
  : never;

export interface RouteContext<Path, Query, Body> extends GatewayContext {
  requestId: string;
  control: ControlClient;
  request: Request;
  params: Record<PathParams<Path>, string>;
  query: Query;
  body: Body;
}

/** A response that is not JSON. */
export class TextResponse {
  readonly text: string | ReadableStream;
  readonly headers: Record<string, string>;

  constructor(text: string | ReadableStream, headers: Record<string, string>) {
    this.text = text;
    this.headers = headers;
  }
}

/** A route's definition. Both the router and the OpenAPI document are generated from it. */
export interface Route<Path extends string = string, Query = unknown, Body = unknown, Result = unknown> {
  id: string;
  method: "get" | "post" | "put" | "patch" | "delete";
  path: Path;
  summary: string;
  query?: z.ZodType<Query>;
  body?: z.ZodType<Body>;
  /** Documents a body that the handler reads itself. */
  rawBody?: z.ZodType;
  /** The media type of a `rawBody` that is not JSON. */
  bodyType?: string;
  response?: z.ZodType<Result>;
  /** The media type of the route's `TextResponse`. */
  textType?: string;
  status?: 201;
  /** For a POST that stores nothing. */
  isReadOnly?: true;
  handle(context: RouteContext<Path, Query, Body>): Promise<NoInfer<Result> | TextResponse>;
}

/** Infers the handler's types from the route's schemas. */
export function defineRoute<Path extends string, Query, Body, Result>(
  definition: Route<Path, Query, Body, Result>,
): Route {
  return definition as unknown as Route;
}
