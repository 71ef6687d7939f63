import { pageUrl, readSites } from "../../../capabilities/sources/sites.ts";
import { toFailure } from "../../../sandbox/errors.ts";
import { usageError } from "../choices.ts";
import { login, logout } from "../sources/login.ts";
import { runSources } from "../sources/server.ts";
import type { Subcommand } from "../subcommands.ts";

function urlOf(written: string): URL {
  try {
    return pageUrl(written);
  } catch (error) {
    throw usageError(toFailure(error).message);
  }
}

export default ((program, cli) => {
  const say = (text: string) => cli.print(text);
  const sources = program
    .command("sources")
    .description("let the agent read pages behind your logins")
    .hook("preAction", () => cli.requirePerson());
  sources
    .command("start", { isDefault: true })
    .description("run the process that owns the browser profile, in the foreground")
    .action(() => runSources(cli.project, say));
  sources
    .command("login <url>")
    .description("open a site in the profile's browser for you to log in, and add it")
    .option("--loads <host...>", "other hosts that its pages may load scripts and data from")
    .option("--headless", "open no window: for a sign-in link, which needs no typing")
    .action(async (written: string, { headless, loads = [] }: { headless?: boolean; loads?: string[] }) => {
      const url = urlOf(written);
      const others = await login(cli.project, url, { headless, loads: loads.map((host) => urlOf(host).origin) }, say);
      say(`Added ${url.origin}. Each project asks before it first reads there.`);
      if (others.length > 0) say(`Its pages may load from: ${others.join(", ")}`);
    });
  sources
    .command("logout <url>")
    .description("remove a site, with its cookies and storage")
    .action(async (written: string) => {
      await logout(cli.project, urlOf(written));
      say(`Removed ${urlOf(written).origin}.`);
    });
  sources
    .command("list")
    .description("show the sites, and what their pages may load from")
    .action(() => {
      const sites = readSites(cli.project.home);
      if (sites.length === 0) return say('There are no sites. Add one with "mwk sources login URL".');
      cli.table(sites.map(({ origin, loads }) => [origin, loads.join(" ")]));
    });
}) satisfies Subcommand;
