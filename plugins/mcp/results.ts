// A server's answers, as text and images.
import type { CallToolResult, ContentBlock, GetPromptResult } from "@modelcontextprotocol/client";
import type { ImagePart } from "../sdk/index.ts";

const MAX_IMAGES = 20;
/** In base64, as providers count it. */
const MAX_IMAGE_LENGTH = 5 * 2 ** 20;

function imageOf(block: ContentBlock): ImagePart | undefined {
  const {
    mimeType = "",
    data,
    blob,
  } = (block.type === "resource" ? block.resource : block) as { mimeType?: string; data?: string; blob?: string };
  const content = data ?? blob ?? "";
  const isUsable = /^image\/(png|jpeg|gif|webp)$/.test(mimeType) && content && content.length <= MAX_IMAGE_LENGTH;
  return isUsable ? { type: "image", mediaType: mimeType, data: content } : undefined;
}

function textOf(block: ContentBlock): string {
  if (block.type === "text") return block.text;
  if (block.type === "resource_link") return `[resource ${block.uri}] ${block.description ?? block.name}`;
  if (block.type !== "resource") return `[${block.mimeType}, left out]`;
  const { resource } = block;
  if ("text" in resource) return `[${resource.uri}]\n${resource.text}`;
  if (resource.mimeType?.startsWith("text/")) return `[${resource.uri}]\n${Buffer.from(resource.blob, "base64")}`;
  return `[${resource.uri}: ${resource.mimeType ?? "binary data"}, left out]`;
}

export function toolOutput({ content = [], structuredContent, isError }: CallToolResult) {
  const images: ImagePart[] = [];
  const texts: string[] = [];
  for (const block of content) {
    const image = images.length < MAX_IMAGES && imageOf(block);
    if (image) images.push(image);
    else texts.push(textOf(block));
  }
  if (texts.length === 0 && structuredContent !== undefined) texts.push(JSON.stringify(structuredContent));
  return { data: texts.join("\n"), images, isError };
}

export function resourceList(entries: unknown[]) {
  const lines = entries.map((entry) => {
    const { uri, uriTemplate, name, description } = Object(entry);
    return `${uri ?? uriTemplate}: ${String(description ?? name).slice(0, 200)}`;
  });
  return { data: lines.join("\n") || "It has no resources.", images: [] };
}

export const promptParts = ({ messages }: GetPromptResult) =>
  messages.map(({ content }) => ({ text: textOf(content), isResource: content.type !== "text" }));
