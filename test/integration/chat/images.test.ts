import { describe, expect, it } from "vitest";
import { inlineImages } from "../../../src/gateway/request/images.ts";
import { buildUserMessage, useChat } from "../../support/chat/harness.ts";
import { PIXEL_PNG_BASE64 } from "../../support/fixtures.ts";

const { getUpstreamCall, getRejectedParam } = await useChat({
  models: { k3: { family: "kimi-k3" }, v4: { family: "deepseek-v4" } },
});

const DATA_URL = `data:image/png;base64,${PIXEL_PNG_BASE64}`;
const buildImageRequest = (...urls: string[]) =>
  buildUserMessage(urls.map((url) => ({ type: "image_url", image_url: { url } })));

it("forwards inline images, with a placeholder for each", async () => {
  const { body, specialTokens } = await getUpstreamCall(
    "k3",
    buildImageRequest(DATA_URL, `DATA:image/png;base64,${PIXEL_PNG_BASE64.replace("A", "\nA")}`),
  );
  expect(body.image_data).toEqual([DATA_URL, DATA_URL]);
  expect(specialTokens.filter((token) => token === "<|media_pad|>")).toHaveLength(2);
});

it.each([
  "cat.png",
  PIXEL_PNG_BASE64,
  "data:text/plain;base64,AAAA",
  "data:image/png;base64,",
  "data:image/png;base64,!!",
])("rejects the image %j", async (url) => {
  expect(await getRejectedParam("k3", buildImageRequest(url))).toBe("messages");
});

it("rejects an image for a text model", async () => {
  expect(await getRejectedParam("v4", buildImageRequest(DATA_URL))).toBe("messages[0].content");
});

describe("downloading, with a mock fetch", () => {
  const IMAGE_URL = "https://images.example/a.png";
  const CATALOG = {
    clusters: {
      eu: { url: "https://gpu-eu.example/sglang" },
      us: { url: "http://gpu-us.example.:30000" },
      de: { url: "https://bücher.example" },
    },
    webhook: { url: "https://HOOKS.example/sluice?token=1" },
  };
  const createImageResponse = (bytes: Uint8Array = Buffer.from(PIXEL_PNG_BASE64, "base64")) =>
    new Response(bytes, { headers: { "content-type": "image/png" } });
  const createRedirectResponse = (location: string) => new Response(null, { status: 302, headers: { location } });

  function createMockImageSource(respond: (url: string) => Response) {
    const requestedUrls: string[] = [];
    const fetchPublic = async (url: string, init: RequestInit) => {
      expect(init).toMatchObject({ redirect: "manual", signal: expect.any(AbortSignal) });
      requestedUrls.push(url);
      return respond(url);
    };
    return { requestedUrls, fetchPublic, snapshot: CATALOG };
  }

  it("follows a redirect and inlines the bytes", async () => {
    const source = createMockImageSource((url) =>
      url === IMAGE_URL ? createRedirectResponse("/b.png") : createImageResponse(),
    );
    expect(await inlineImages([IMAGE_URL], source)).toEqual([DATA_URL]);
    expect(source.requestedUrls).toEqual([IMAGE_URL, "https://images.example/b.png"]);
  });

  it.each([
    "http://images.example/a.png",
    "file:///a.png",
    "https://localhost/a.png",
    "https://192.0.2.1/a.png",
    "https://3221225985/a.png",
    "https://[2001:db8::1]/a.png",
    "https://files.internal./a.png",
    "https://files.internal../a.png",
    "https://gpu-eu.example/flush_cache",
    "https://GPU-EU.Example./flush_cache",
    "https://gpu-eu.example:8443/flush_cache",
    "https://images.example@gpu-eu.example/flush_cache",
    "https://%67pu-eu%2eexample/flush_cache",
    encodeURI("https://ｇpu-eu。example/flush_cache"),
    "https:\\\\gpu-eu.example\\flush_cache",
    "https://gpu-us.example/flush_cache",
    "https://xn--bcher-kva.example/flush_cache",
    "https://hooks.example/other",
  ])("never requests %s, even after a redirect", async (url) => {
    const source = createMockImageSource(() => createRedirectResponse(url));
    for (const initialUrl of [url, IMAGE_URL])
      await expect(inlineImages([initialUrl], source)).rejects.toThrow(/https|public/);
    expect(source.requestedUrls).toEqual([IMAGE_URL]);
  });

  it.each<[string, () => Response]>([
    ["status 404", () => new Response(null, { status: 404 })],
    ["does not lead to an image", () => new Response("<html>")],
    ["redirects more than 3 times", () => createRedirectResponse(IMAGE_URL)],
    ["come to more than", () => createImageResponse(new Uint8Array(6 * 1024 * 1024))],
    [
      "Image 0: connection failed",
      () => new Response(new ReadableStream({ pull: (body) => body.error() }), createImageResponse()),
    ],
  ])("rejects with %j", async (cause, respond) => {
    const expectedError = { status: 400, message: expect.stringContaining(cause) };
    await expect(inlineImages([IMAGE_URL, IMAGE_URL], createMockImageSource(respond))).rejects.toMatchObject(
      expectedError,
    );
  });
});
