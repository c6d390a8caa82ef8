// The vendors' SDK clients, with retries disabled so that they cannot hide a failure.
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import type { Client } from "./client.ts";

type Account = Pick<Client, "baseURL" | "apiKey">;

export const createOpenAiClient = ({ baseURL, apiKey }: Account) => new OpenAI({ baseURL, apiKey, maxRetries: 0 });

export function createAnthropicClient({ baseURL, apiKey }: Account, path = "") {
  return new Anthropic({ baseURL: baseURL.replace(/\/v1$/, path), apiKey, authToken: null, maxRetries: 0 });
}
