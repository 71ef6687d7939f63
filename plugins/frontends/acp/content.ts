import type { ContentBlock, ToolCallContent } from "@agentclientprotocol/sdk";
import { fail, type Part, visible } from "../../sdk/index.ts";

/** Editors render Markdown. In a fence that it cannot close, text from outside stays text. */
export function fenced(text: string, language = ""): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${visible(text).replace(/\n$/, "")}\n${fence}`;
}

/** The same for one line. */
export function inlineCode(text: string, maxLength = 200): string {
  const line = visible(text.replace(/\s+/g, " ")).replaceAll("`", "'");
  return `\`${line.length > maxLength ? `${line.slice(0, maxLength).toWellFormed()}…` : line}\``;
}

export const toolText = (text: string): ToolCallContent => ({ type: "content", content: { type: "text", text } });

export const toBlock = (part: Part): ContentBlock =>
  part.type === "text"
    ? { type: "text", text: part.text }
    : { type: "image", mimeType: part.mediaType, data: part.data };

/** An editor splits a sentence around each mention, so neighbouring text is joined again. */
export function toParts(blocks: ContentBlock[]): Part[] {
  const parts: Part[] = [];
  for (const part of blocks.map(toPart)) {
    const last = parts.at(-1);
    if (part.type === "text" && last?.type === "text")
      last.text += /\S$/.test(last.text) && /^\S/.test(part.text) ? ` ${part.text}` : part.text;
    else parts.push(part);
  }
  return parts;
}

function toPart(block: ContentBlock): Part {
  if (block.type === "text") return { type: "text", text: block.text };
  if (block.type === "image") return { type: "image", mediaType: block.mimeType, data: block.data };
  if (block.type === "resource_link") return { type: "text", text: mention(block.uri) };
  // The editor's copy of a file has passed no guard, so only its name goes on.
  if (block.type === "resource") return { type: "text", text: mention(block.resource.uri) };
  return fail("invalid", `mwk takes text, images and links to files, but not ${block.type}.`);
}

function mention(uri: string): string {
  if (!uri.startsWith("file:") || !URL.canParse(uri)) return uri;
  const { pathname, hash } = new URL(uri);
  const path = decodeURIComponent(pathname.replace(/%(?![0-9a-f]{2})/gi, "%25")).replace(/^\/(?=[a-z]:)/i, "");
  return `@${/\s/.test(path) ? `"${path}"` : path}${hash && ` (${hash.slice(1)})`}`;
}
