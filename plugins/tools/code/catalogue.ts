/** A family of languages, and the servers that may be on the machine for it, best first. */
export interface Language {
  name: string;
  /** By extension, the protocol's name for the language. */
  ids: Record<string, string>;
  commands: string[][];
}

export const LANGUAGES: Language[] = [
  {
    name: "TypeScript",
    ids: {
      ts: "typescript",
      mts: "typescript",
      cts: "typescript",
      tsx: "typescriptreact",
      js: "javascript",
      mjs: "javascript",
      cjs: "javascript",
      jsx: "javascriptreact",
    },
    // From version 7 the compiler is a server itself. An older one exits at once.
    commands: [
      ["typescript-language-server", "--stdio"],
      ["tsgo", "--lsp", "--stdio"],
      ["tsc", "--lsp", "--stdio"],
    ],
  },
  {
    name: "Python",
    ids: { py: "python", pyi: "python" },
    commands: [["pyright-langserver", "--stdio"], ["basedpyright-langserver", "--stdio"], ["pylsp"]],
  },
  { name: "Go", ids: { go: "go" }, commands: [["gopls"]] },
  { name: "Rust", ids: { rs: "rust" }, commands: [["rust-analyzer"]] },
  {
    name: "C and C++",
    ids: { c: "c", h: "c", cc: "cpp", cpp: "cpp", cxx: "cpp", hh: "cpp", hpp: "cpp" },
    commands: [["clangd", "--background-index=false"]],
  },
];

/** Where a project keeps its own tools. */
export const PROJECT_BINS = ["node_modules/.bin", ".venv/bin"];
