import { homedir } from "node:os";
import { join, resolve } from "node:path";

export type Environment = Record<string, string | undefined>;

export const userHomeOf = (env: Environment): string => resolve(env.HOME || homedir());

export const homeOf = (env: Environment): string => resolve(env.MWK_HOME || join(userHomeOf(env), ".mindweave"));

export const compiledCodeFolder = (home: string): string => join(home, "cache", "code");
