/** What each language calls a definition. */
export interface Grammar {
  extensions: string[];
  load(): Promise<{ default: Uint8Array }>;
  /** By node type, the kind of symbol that it defines. */
  kinds: Record<string, string>;
}

const SCRIPT = {
  function_declaration: "function",
  generator_function_declaration: "function",
  class_declaration: "class",
  method_definition: "method",
  variable_declarator: "variable",
  assignment_expression: "assigned",
};

const TYPED_SCRIPT = {
  ...SCRIPT,
  abstract_class_declaration: "class",
  interface_declaration: "interface",
  type_alias_declaration: "type",
  enum_declaration: "enum",
  internal_module: "module",
  function_signature: "function",
  method_signature: "method",
  abstract_method_signature: "method",
  public_field_definition: "assigned",
};

const CLASSES = {
  class_declaration: "class",
  interface_declaration: "interface",
  enum_declaration: "enum",
  method_declaration: "method",
};

const GRAMMARS: Grammar[] = [
  {
    extensions: ["ts", "mts", "cts"],
    load: () => import("@vscode/tree-sitter-wasm/wasm/tree-sitter-typescript.wasm"),
    kinds: TYPED_SCRIPT,
  },
  {
    extensions: ["tsx"],
    load: () => import("@vscode/tree-sitter-wasm/wasm/tree-sitter-tsx.wasm"),
    kinds: TYPED_SCRIPT,
  },
  {
    extensions: ["js", "mjs", "cjs", "jsx"],
    load: () => import("@vscode/tree-sitter-wasm/wasm/tree-sitter-javascript.wasm"),
    kinds: SCRIPT,
  },
  {
    extensions: ["py", "pyi"],
    load: () => import("@vscode/tree-sitter-wasm/wasm/tree-sitter-python.wasm"),
    kinds: { function_definition: "function", class_definition: "class", assignment: "variable" },
  },
  {
    extensions: ["go"],
    load: () => import("@vscode/tree-sitter-wasm/wasm/tree-sitter-go.wasm"),
    kinds: {
      function_declaration: "function",
      method_declaration: "method",
      method_elem: "method",
      type_spec: "type",
      type_alias: "type",
      const_spec: "variable",
      var_spec: "variable",
    },
  },
  {
    extensions: ["rs"],
    load: () => import("@vscode/tree-sitter-wasm/wasm/tree-sitter-rust.wasm"),
    kinds: {
      function_item: "function",
      function_signature_item: "function",
      macro_definition: "function",
      struct_item: "type",
      union_item: "type",
      type_item: "type",
      enum_item: "enum",
      trait_item: "interface",
      impl_item: "impl",
      mod_item: "module",
      const_item: "variable",
      static_item: "variable",
    },
  },
  {
    extensions: ["java"],
    load: () => import("@vscode/tree-sitter-wasm/wasm/tree-sitter-java.wasm"),
    kinds: { ...CLASSES, record_declaration: "class", constructor_declaration: "method" },
  },
  {
    extensions: ["cs"],
    load: () => import("@vscode/tree-sitter-wasm/wasm/tree-sitter-c-sharp.wasm"),
    kinds: {
      ...CLASSES,
      record_declaration: "class",
      struct_declaration: "type",
      constructor_declaration: "method",
      property_declaration: "method",
    },
  },
  {
    extensions: ["c", "h", "cc", "cpp", "cxx", "hh", "hpp"],
    load: () => import("@vscode/tree-sitter-wasm/wasm/tree-sitter-cpp.wasm"),
    kinds: {
      function_definition: "function",
      function_declarator: "prototype",
      preproc_function_def: "function",
      preproc_def: "variable",
      class_specifier: "class",
      struct_specifier: "type",
      union_specifier: "type",
      enum_specifier: "enum",
      type_definition: "type",
      alias_declaration: "type",
      namespace_definition: "module",
    },
  },
  {
    extensions: ["rb"],
    load: () => import("@vscode/tree-sitter-wasm/wasm/tree-sitter-ruby.wasm"),
    kinds: { method: "method", singleton_method: "method", class: "class", module: "module" },
  },
  {
    extensions: ["php"],
    load: () => import("@vscode/tree-sitter-wasm/wasm/tree-sitter-php.wasm"),
    kinds: { ...CLASSES, function_definition: "function", trait_declaration: "class" },
  },
  {
    extensions: ["sh", "bash"],
    load: () => import("@vscode/tree-sitter-wasm/wasm/tree-sitter-bash.wasm"),
    kinds: { function_definition: "function" },
  },
];

export const EXTENSIONS = GRAMMARS.flatMap(({ extensions }) => extensions);

export const extensionOf = (path: string): string => /\.(\w+)$/.exec(path)?.[1] ?? "";

export const grammarOf = (path: string): Grammar | undefined =>
  GRAMMARS.find(({ extensions }) => extensions.includes(extensionOf(path)));
