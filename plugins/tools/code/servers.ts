// Finds and starts language servers, one for each language.
import { type Failure, fail, type Kernel } from "../../sdk/index.ts";
import { LANGUAGES, type Language, PROJECT_BINS } from "./catalogue.ts";
import { extensionOf } from "./grammars.ts";
import { Server, within } from "./server.ts";

const START_MS = 30_000;

const languageOf = (path: string) => LANGUAGES.find(({ ids }) => Object.hasOwn(ids, extensionOf(path)));

export class Servers {
  private readonly started = new Map<Language, Promise<Server>>();

  /** Never starts one. */
  running(path: string): Promise<Server> | undefined {
    const language = languageOf(path);
    return language && this.started.get(language);
  }

  use(path: string, kernel: Kernel): Promise<Server> {
    const known = LANGUAGES.map(({ name }) => name).join(", ");
    const language = languageOf(path) ?? fail("invalid", `Language servers cover ${known}. Use symbols or grep.`);
    let server = this.started.get(language);
    if (!server) {
      server = this.start(language, kernel);
      this.started.set(language, server);
      server.catch(() => this.started.delete(language));
    }
    return server;
  }

  private async start(language: Language, kernel: Kernel): Promise<Server> {
    const { connect } = await import("./connection.ts");
    const { path: root } = await kernel.call("files.read", { path: "." });
    const lease = kernel.withToken((await kernel.call("lease.open", {})).token);
    const endLease = () => lease.call("lease.close", {}).catch(() => {});
    const commands = language.commands.flatMap(([name = "", ...args]) =>
      [...PROJECT_BINS.map((folder) => `${root}/${folder}/${name}`), name].map((command) => [command, ...args]),
    );
    let problem = "";
    for (const command of commands) {
      let stop = () => {};
      try {
        const connection = await connect(lease, command);
        stop = connection.stop;
        const server = new Server(connection, lease, language, root);
        const ready = server.initialize().then(() => true);
        if (!(await within(START_MS, ready))) fail("failed", `${command[0]} did not answer.`);
        void connection.ended.then(() => {
          this.started.delete(language);
          return endLease();
        });
        return server;
      } catch (error) {
        stop();
        const { code, message } = error as Failure;
        if (code !== "not_found") problem ||= ` ${message}`;
        if (["denied", "consent", "cancelled"].includes(code)) break;
      }
    }
    await endLease();
    const names = language.commands.map(([name]) => name).join(" or ");
    return fail(
      "failed",
      `No ${language.name} server could be started.${problem} Install ${names}, or use symbols and grep.`,
    );
  }
}
