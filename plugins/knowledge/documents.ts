// Skills and Markdown commands: files that may start with YAML front matter.
import { parse } from "yaml";
import type { Failure, Kernel } from "../sdk/index.ts";

const MAX_DOCUMENTS = 200;
const MAX_DESCRIPTION_CHARACTERS = 300;

export interface Document {
  name: string;
  description: string;
  path: string;
  body: string;
}

function readDocument(name: string, path: string, source: string): Document {
  const text = source.replaceAll("\r\n", "\n").trimStart();
  const [whole = "", yaml = ""] = /^---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)/s.exec(text) ?? [];
  const body = text.slice(whole.length).trim();
  // People write unquoted colons in descriptions, which YAML reads as a nested mapping.
  const quoted = yaml.replace(
    /^(description: *)([^\s"'>|].*: .*)$/m,
    (_, key, value) => key + JSON.stringify(value.trim()),
  );
  const { description = body.split("\n")[0] } = Object(parse(quoted));
  return {
    name,
    path,
    body,
    description: String(description).replace(/\s+/g, " ").trim().slice(0, MAX_DESCRIPTION_CHARACTERS),
  };
}

/** The project's documents of one kind, then the person's own. One that cannot be read is reported and left out. */
export async function findDocuments(kernel: Kernel, kind: "skills" | "commands"): Promise<Document[]> {
  const documents = new Map<string, Document>();
  for (const { name, path, text, problem } of await kernel.call("library.read", { kind })) {
    try {
      if (problem !== undefined) throw new Error(problem);
      if (!documents.has(name) && documents.size < MAX_DOCUMENTS) documents.set(name, readDocument(name, path, text));
    } catch (error) {
      const cause = (error as Failure).message.split("\n")[0];
      await kernel.call("session.report", { type: "notice", level: "warning", text: `${path} was left out: ${cause}` });
    }
  }
  return [...documents.values()];
}
