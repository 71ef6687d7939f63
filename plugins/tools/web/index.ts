import { definePlugin } from "../../sdk/index.ts";
import { webFetch } from "./fetch.ts";
import { screenshot } from "./screenshot.ts";
import { webSearch } from "./search.ts";

export default definePlugin({ tools: { web_fetch: webFetch, web_search: webSearch, screenshot } });
