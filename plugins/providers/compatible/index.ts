import { definePlugin } from "../../sdk/index.ts";
import { wireProvider } from "../../sdk/wire.ts";
import { optional, request } from "./request.ts";
import { reader } from "./stream.ts";

const names = ({ data }: { data: { id: string }[] }) => data.map(({ id }) => id);

export default definePlugin({
  provider: wireProvider({ optional, request, reader, models: { path: "/models", names } }),
});
