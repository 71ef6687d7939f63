import { definePlugin } from "mwk/sdk";

async function count(path, kernel) {
  const { bytes } = await kernel.call("files.read", { path });
  const words = new TextDecoder().decode(bytes).match(/\S+/g) ?? [];
  return `${words.length} words`;
}

export default definePlugin({
  tools: { word_count: ({ path }, kernel) => count(path, kernel) },
  commands: { words: async (path, kernel) => ({ text: await count(path, kernel) }) },
});
