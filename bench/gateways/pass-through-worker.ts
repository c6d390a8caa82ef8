/** A minimal proxy Worker: the runtime pipes both bodies, which never reach JavaScript. */
export default {
  fetch(request: Request, env: { UPSTREAM: string }): Promise<Response> {
    return fetch(env.UPSTREAM + new URL(request.url).pathname, request);
  },
};
