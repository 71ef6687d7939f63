import { definePlugin, type Failure, fail, type ResultOf, type Tool, type ToolOutput } from "../../sdk/index.ts";
import { type Edit, spliceEdits } from "./edits.ts";
import { readImage } from "./image.ts";
import { page } from "./page.ts";
import { decode, encode, inStyleOf } from "./text.ts";

type File = ResultOf<"files.read">;

const RECENT_FILES = 16;
const MAX_RECENT_BYTES = 256 * 1024;

/** By the path as it was spelt. An edit usually follows a read, and the kernel checks the hash when it writes. */
const recent = new Map<string, File>();

function keepRecent(path: string, file: File): void {
  recent.delete(path);
  if (file.bytes.length <= MAX_RECENT_BYTES) recent.set(path, file);
  for (const oldest of [...recent.keys()].slice(0, -RECENT_FILES)) recent.delete(oldest);
}

/** What one conversation knows of the files. */
class Reader {
  /** By real path, the hash of what it last read or wrote. */
  readonly seen = new Map<string, string>();
  private last: Promise<unknown> = Promise.resolve();

  /** Changes take turns, so that each builds on the one before however its path is spelt. */
  inTurn(change: () => Promise<ToolOutput>): Promise<ToolOutput> {
    const result = this.last.then(change, change);
    this.last = result;
    return result;
  }

  mustKnow(file: File): void {
    if (file.entries) fail("invalid", "That path is a folder. Name a file.");
    const seen = this.seen.get(file.path);
    if (!seen) fail("stale", "Nothing was changed. Read the file first.");
    if (seen !== file.hash)
      fail("stale", "Nothing was changed. The file has changed since you read it: read it again.");
  }
}

const readers = new Map<string, Reader>();

function readerOf(conversation: string): Reader {
  const reader = readers.get(conversation) ?? new Reader();
  readers.set(conversation, reader);
  return reader;
}

const read: Tool<{ path: string; offset?: number; limit?: number }> = async ({ path, offset, limit }, context) => {
  const file = await context.call("files.read", { path });
  const [first, count] = [Math.max(1, offset ?? 1), limit && limit > 0 ? limit : undefined];
  if (file.entries)
    return file.entries.length ? page(file.entries.join("\n"), first, count, false) : { message: "An empty folder." };
  readerOf(context.conversation).seen.set(file.path, file.hash);
  keepRecent(path, file);
  const image = readImage(file.path, file.bytes);
  if (image) return image;
  const content = decode(file.bytes);
  if (!content)
    return { isError: true, message: `A binary file of ${file.bytes.length} bytes. Inspect it in the shell.` };
  if (!content.text) return { message: "An empty file." };
  const output = page(content.text, first, count);
  if (content.encoding !== "windows-1252") return output;
  return { ...output, message: `Not UTF-8: shown as Windows-1252. ${output.message ?? ""}`.trim() };
};

const write: Tool<{ path: string; content: string }> = ({ path, content }, context) => {
  const reader = readerOf(context.conversation);
  return reader.inTurn(async () => {
    const old = await context
      .call("files.read", { path })
      .catch((error: Failure) => (error.code === "not_found" ? undefined : Promise.reject(error)));
    // Nothing can be lost from an empty file.
    if (old?.bytes.length || old?.entries) reader.mustKnow(old);
    const style = old && decode(old.bytes);
    const bytes = style ? inStyleOf(style, content) : encode(content, "utf-8");
    const written = await context.call("files.write", { path, replaces: old?.hash, bytes, diff: true });
    reader.seen.set(written.path, written.hash);
    return { message: `${old ? "Replaced" : "Created"} the file: ${bytes.length} bytes.`, diff: written.diff };
  });
};

const edit: Tool<{ path: string; edits: Edit[] }> = ({ path, edits }, context) => {
  const reader = readerOf(context.conversation);
  return reader.inTurn(async () => {
    const plan = (file: File) => {
      const content = decode(file.bytes) ?? fail("invalid", "That is a binary file. Change it in the shell.");
      return spliceEdits(content, edits);
    };
    let file = recent.get(path);
    let splices = file && reader.seen.get(file.path) === file.hash ? plan(file) : undefined;
    // Why an edit fails is told from the file as it is now.
    if (!file || !Array.isArray(splices)) {
      file = await context.call("files.read", { path });
      reader.mustKnow(file);
      splices = plan(file);
      if (!Array.isArray(splices)) return splices;
    }
    const change = { path, replaces: file.hash, splices, length: file.bytes.length, diff: true };
    const written = await context.call("files.write", change);
    reader.seen.set(written.path, written.hash);
    if (written.hash === file.hash) return { message: "Nothing was changed: the new text is the same as the old." };
    return { message: `Made ${splices.length} replacement${splices.length === 1 ? "" : "s"}.`, diff: written.diff };
  });
};

export default definePlugin({ tools: { read, write, edit } });
