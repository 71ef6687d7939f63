// A plugin of its own, because its hook follows every tool call and must not wait for a thread that is indexing.
import { definePlugin } from "../../sdk/index.ts";
import { meaningTools } from "./meaning.ts";

export default definePlugin(meaningTools());
