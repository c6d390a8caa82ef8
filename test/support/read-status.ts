/** Reads the response to its end, and returns its status. */
export async function readStatus(pending: Promise<Response>): Promise<number> {
  const response = await pending;
  await response.text();
  return response.status;
}
