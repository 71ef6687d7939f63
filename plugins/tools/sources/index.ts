import { definePlugin, type Tool } from "../../sdk/index.ts";

const PAGE_CHARACTERS = 30_000;

const sourceRead: Tool<{ url: string; offset?: number }> = async ({ url, offset = 0 }, kernel) => {
  const page = await kernel.call("sources.read", { url });
  const links = page.links.map((link) => `[${link.text}](${link.url})`).join("\n");
  const text = [page.title && `# ${page.title}`, page.text, links].filter(Boolean).join("\n\n");
  const end = offset + PAGE_CHARACTERS;
  const notes = [
    page.status >= 400 && `The server answered ${page.status}.`,
    end < text.length && `Shown up to character ${end} of ${text.length}. For more, pass offset ${end}.`,
    offset >= text.length && `It has ${text.length} characters.`,
    page.blocked.length > 0 &&
      'If parts are missing, the person can allow a blocked host with "mwk sources login URL --loads HOST".',
  ];
  const blocked = page.blocked.length > 0 ? `\n\nBlocked: ${page.blocked.join(", ")}` : "";
  return {
    data: `${page.url}\n\n${text.slice(offset, end).toWellFormed()}${blocked}`,
    message: notes.filter(Boolean).join(" "),
    isError: page.status >= 400,
  };
};

export default definePlugin({ tools: { source_read: sourceRead } });
