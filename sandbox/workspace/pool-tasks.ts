// What the pool's threads can do. Each task takes and returns plain data.
export { hashFolder } from "./folder-hash.ts";
export { staleFolders } from "./snapshot.ts";
