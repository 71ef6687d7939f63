// tree-sitter asks for Node's modules only to find its own files, and is handed their bytes instead.
export const createRequire = () => () => ({ fileURLToPath: () => "/" });
