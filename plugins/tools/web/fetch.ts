import { fail, type Tool } from "../../sdk/index.ts";
import { toMarkdown } from "./markdown.ts";

const MAX_BYTES = 10 * 2 ** 20;
const PAGE_CHARACTERS = 30_000;
const ACCEPT = "text/markdown, text/html;q=0.9, text/plain;q=0.8, */*;q=0.5";
const TEXT = /^text\/|json|xml|javascript|yaml|toml/;

function decode(body: Uint8Array, type: string): string {
  const start = new TextDecoder().decode(body.subarray(0, 1024));
  const charset = /charset=["']?([\w-]+)/i.exec(`${type} ${/<meta[^>]*charset[^>]*>/i.exec(start)}`)?.[1];
  try {
    return new TextDecoder(charset).decode(body);
  } catch {
    return fail("failed", "The page declares a character set that is not known. Download it with curl instead.");
  }
}

function convert(html: string, url: string): string {
  try {
    return toMarkdown(html, url);
  } catch {
    return fail("failed", "The page's HTML is nested too deeply to convert. Download it with curl instead.");
  }
}

export const webFetch: Tool<{ url: string; offset?: number }> = async ({ url: written, offset = 0 }, kernel) => {
  const given = written.trim();
  const { url, status, headers, body } = await kernel.call("network.request", {
    url: given.includes("://") ? given : `https://${given}`,
    headers: { accept: ACCEPT },
    maxBytes: MAX_BYTES,
  });
  const type = headers["content-type"]?.toLowerCase() ?? "";
  if (!TEXT.test(type) && body.subarray(0, 8000).some((byte) => byte < 9))
    return { message: `That is ${body.length} bytes of binary data. Download it with curl instead.`, isError: true };
  const decoded = decode(body, type);
  const text = /^(text\/html|application\/xhtml)/.test(type) ? convert(decoded, url) : decoded;
  const end = offset + PAGE_CHARACTERS;
  const notes = [
    status >= 300 && `The server answered ${status}.`,
    end < text.length && `Shown up to character ${end} of ${text.length}. For more, pass offset ${end}.`,
    offset >= text.length &&
      (offset ? `It has only ${text.length} characters.` : "It has no text; it may need JavaScript."),
  ].filter(Boolean);
  return {
    data: `${url}\n\n${text.slice(offset, end).toWellFormed()}`,
    isError: status >= 400,
    ...(notes.length > 0 && { message: notes.join(" ") }),
  };
};
