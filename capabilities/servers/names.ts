import { sha256 } from "../../sandbox/hash.ts";

export const serverKey = (plugin: string, id: string): string => sha256(`${plugin}\0${id}`).slice(0, 16);

/** Where the vault keeps a variable for one server. No choice of id or variable can name another's secret. */
export const serverSecretName = (plugin: string, id: string, variable: string): string =>
  `SERVER_${serverKey(plugin, id).toUpperCase()}_${variable}`;
