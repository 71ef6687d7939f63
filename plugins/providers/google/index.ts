import { definePlugin } from "../../sdk/index.ts";
import { wireProvider } from "../../sdk/wire.ts";
import { optional, request } from "./request.ts";
import { reader } from "./stream.ts";

const names = ({ models }: { models: { name: string; supportedGenerationMethods?: string[] }[] }) =>
  models
    .filter((model) => model.supportedGenerationMethods?.includes("generateContent") ?? true)
    .map(({ name }) => name.replace(/^models\//, ""));

export default definePlugin({
  provider: wireProvider({ optional, request, reader, models: { path: "/v1beta/models?pageSize=1000", names } }),
});
