import { definePlugin } from "../sdk/index.ts";
import { adapters } from "./adapters.ts";
import { agent, model } from "./models.ts";

export default definePlugin({ methods: { ...adapters, model, agent, ready: () => true } });
