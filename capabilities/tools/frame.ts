import { sha256 } from "../../sandbox/hash.ts";

/** Labels text as data. The tag is named after the text's own hash, which the text cannot hold, so it cannot close it. */
export function frame(text: string): string {
  const tag = `untrusted-${sha256(text).slice(0, 16)}`;
  return `<${tag}>\n${text}\n</${tag}>`;
}
