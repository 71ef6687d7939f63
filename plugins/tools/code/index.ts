import { definePlugin } from "../../sdk/index.ts";
import { structureTools } from "./structure.ts";

export default definePlugin({ tools: structureTools() });
