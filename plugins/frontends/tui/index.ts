import { definePlugin } from "../../sdk/index.ts";
import { run } from "./app.ts";

export default definePlugin({ frontend: run });
