import Turndown from "turndown";

/** The little of the DOM that the rules below use. */
interface Element {
  nodeName: string;
  textContent: string | null;
  previousElementSibling: Element | null;
  parentNode: Element;
  children: ArrayLike<Element>;
  getAttribute(name: string): string | null;
}

const NOT_CONTENT = /^(SCRIPT|STYLE|NOSCRIPT|TEMPLATE|IFRAME|SVG|CANVAS|SELECT|NAV)$/i;
const CELL = /^T[DH]$/;

const oneLine = (text: string) => text.replace(/\s+/g, " ").trim();

/** `address` is the page's own, against which links are made absolute. */
export function toMarkdown(html: string, address: string): string {
  const turndown = new Turndown({
    headingStyle: "atx",
    bulletListMarker: "-",
    blankReplacement: (_, node) =>
      CELL.test(node.nodeName) ? " |" : (node as { isBlock?: boolean }).isBlock ? "\n\n" : "",
  });
  // The model reads this text and nothing renders it, so `snake_case` needs no backslash.
  turndown.escape = (text) => text;
  const rule = (names: RegExp, replace: (content: string, element: Element) => string) =>
    turndown.addRule(names.source, {
      filter: (node) => names.test(node.nodeName),
      replacement: (content, node) => replace(content, node as unknown as Element),
    });
  const target = (written: string | null) => {
    const url = written && written[0] !== "#" && URL.canParse(written, address) ? new URL(written, address).href : "";
    return url.startsWith("http") ? url : "";
  };

  rule(NOT_CONTENT, () => "");
  rule(/^TITLE$/, (content) => `# ${oneLine(content)}\n\n`);
  rule(/^A$/, (content, link) => {
    const url = target(link.getAttribute("href"));
    return url && content.trim() ? `[${oneLine(content)}](${url})` : content;
  });
  rule(/^IMG$/, (_, image) => {
    const words = oneLine(image.getAttribute("alt") ?? "");
    return words && `![${words}](${target(image.getAttribute("src"))})`;
  });
  rule(/^PRE$/, (_, block) => {
    const code = (block.textContent ?? "").trimEnd();
    const classes = `${block.getAttribute("class")} ${block.children[0]?.getAttribute("class")}`;
    const fence = (code.match(/`{3,}/g) ?? []).reduce((longest, run) => (run >= longest ? `${run}\`` : longest), "```");
    return `\n\n${fence}${/\blanguage-([\w+#-]+)/.exec(classes)?.[1] ?? ""}\n${code}\n${fence}\n\n`;
  });
  rule(/^T(HEAD|BODY|FOOT)$/, (content) => content);
  rule(CELL, (content) => ` ${oneLine(content).replaceAll("|", "\\|")} |`);
  rule(/^TR$/, (content, row) => {
    const before = row.parentNode.previousElementSibling?.nodeName ?? "";
    const isFirst = !row.previousElementSibling && !/^T(HEAD|BODY)$/.test(before);
    return `\n|${content}${isFirst ? `\n|${" --- |".repeat(row.children.length)}` : ""}\n`;
  });
  return turndown.turndown(html);
}
