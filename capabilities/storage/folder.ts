import { join } from "node:path";
import type { Project } from "../host.ts";

export const storageFolder = (project: Project, plugin: string): string => join(project.state, "storage", plugin);
