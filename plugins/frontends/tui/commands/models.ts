// First run, and choosing a provider, a model and how long it thinks.
import type { ModelInfo, ProviderInfo, ThinkLevel } from "../../../sdk/index.ts";
import { style } from "../terminal/style.ts";
import { oneLine, wrap } from "../terminal/text.ts";
import type { Scene } from "./command.ts";

const THINK_LEVELS: ThinkLevel[] = ["off", "low", "medium", "high"];

export async function firstRun(scene: Scene): Promise<void> {
  const { ui, chat } = scene;
  while (!chat.info?.model) {
    const way = await ui.dialogs.pick("Welcome. mwk needs a model to work with.", [
      { value: "key", label: "Enter an API key", hint: "kept on this machine, readable only by you" },
      { value: "local", label: "Use a local model server", hint: "Ollama or LM Studio" },
      { value: "demo", label: "Watch the demo", hint: "needs no key and no network" },
    ]);
    if (!way) return ui.transcript.note("No model is set. /provider chooses one.");
    if (way === "demo") {
      await chat.kernel.call("session.demo", {});
      return ui.quit();
    }
    await (way === "key" ? startWithKey(scene) : startLocally(scene)).catch(ui.fail);
  }
}

async function startWithKey(scene: Scene): Promise<void> {
  const providers = await scene.chat.kernel.call("model.providers", {});
  const keyed = providers.filter(({ keyName, local }) => keyName && !local);
  const provider = await scene.ui.dialogs.pick("Whose key is it?", providerOptions(keyed));
  if (!provider || !(await enterKey(scene, provider))) return;
  if (provider.defaultModel) await useModel(scene, `${provider.name}/${provider.defaultModel}`);
  else await pickModel(scene, await modelsOf(scene, [provider]));
}

async function startLocally(scene: Scene): Promise<void> {
  const local = (await scene.chat.kernel.call("model.providers", {})).filter((provider) => provider.local);
  const models = await modelsOf(scene, local);
  if (models.length > 0) return pickModel(scene, models);
  throw new Error(
    "No local server offers a model. Start Ollama or LM Studio and try again. " +
      "For another server, set COMPATIBLE_BASE_URL and start mwk with --model compatible/NAME.",
  );
}

export async function chooseProvider(scene: Scene, input: string): Promise<void> {
  const { ui, chat } = scene;
  const providers = await chat.kernel.call("model.providers", {});
  const named = (name?: string) => providers.find((provider) => provider.name === name?.toLowerCase());
  if (input && !named(input)) throw new Error(`There is no provider "${input}". /provider lists them.`);
  const current = named(chat.info?.model?.split("/")[0]);
  const provider = named(input) ?? (await ui.dialogs.pick("Provider", providerOptions(providers), current));
  if (!provider) return;
  const wantsKey =
    provider.keyName &&
    !provider.local &&
    (!provider.ready ||
      (await ui.dialogs.pick(provider.title, [
        { value: false, label: "Choose a model" },
        { value: true, label: "Replace the key" },
      ])));
  if (wantsKey === undefined && provider.keyName) return;
  if (wantsKey && !(await enterKey(scene, provider))) return;
  await pickModel(scene, await modelsOf(scene, [provider]));
}

export async function chooseModel(scene: Scene, input: string): Promise<void> {
  if (input) return useModel(scene, input);
  const providers = await scene.chat.kernel.call("model.providers", {});
  const inUse = scene.chat.info?.model?.split("/")[0];
  const usable = providers.filter(({ name, ready, local }) => ready && (!local || name === inUse));
  await (usable.length > 0 ? pickModel(scene, await modelsOf(scene, usable)) : firstRun(scene));
}

export async function chooseThinking({ ui, chat }: Scene, input: string): Promise<void> {
  const named = THINK_LEVELS.find((level) => level === input.toLowerCase());
  if (input && !named) throw new Error(`There is no level "${input}". Use ${THINK_LEVELS.join(", ")}.`);
  const options = THINK_LEVELS.map((level) => ({ value: level, label: level }));
  const think = named ?? (await ui.dialogs.pick("Thinking", options, chat.info?.think));
  if (!think) return;
  await chat.set({ think });
  ui.transcript.note(`Thinking is ${think}.`);
}

function providerOptions(providers: ProviderInfo[]) {
  const hint = ({ local, ready, keyName = "" }: ProviderInfo) => (local ? "local" : ready ? "ready" : oneLine(keyName));
  return providers
    .map((provider) => ({ value: provider, label: oneLine(provider.title), hint: hint(provider) }))
    .sort((a, b) => a.label.localeCompare(b.label));
}

async function enterKey({ ui, chat }: Scene, provider: ProviderInfo): Promise<boolean> {
  const note = "It is saved in mwk's home folder, and sent only to this provider.";
  const key = await ui.dialogs.text(
    { title: `Paste your ${provider.title} key`, body: (width) => wrap(style.dim(note), width, "  ") },
    { hidden: true },
  );
  if (!key) return false;
  await chat.kernel.call("policy.login", { provider: provider.name, key });
  ui.transcript.note(`Saved the ${provider.title} key.`);
  return true;
}

/** A provider that does not answer offers nothing. */
function modelsOf({ chat }: Scene, providers: ProviderInfo[]): Promise<ModelInfo[]> {
  return chat.task(async (signal) => {
    const lists = providers.map(({ name }) => chat.kernel.call("model.list", { provider: name }, { signal }));
    return (await Promise.allSettled(lists)).flatMap((list) => (list.status === "fulfilled" ? list.value : []));
  });
}

async function pickModel(scene: Scene, models: ModelInfo[]): Promise<void> {
  const { dialogs } = scene.ui;
  const options = models.map((model) => ({ value: model.id, label: oneLine(model.id), hint: describe(model) }));
  const chosen = await dialogs.pick("Model", [...options, { value: "", label: "Another…" }], scene.chat.info?.model);
  const id = chosen === "" ? await dialogs.text({ title: "The model, as PROVIDER/NAME" }) : chosen;
  if (id) await useModel(scene, id);
}

function describe({ contextWindow, price }: ModelInfo): string {
  const rates = price && (price.input + price.output > 0 ? `$${price.input} in, $${price.output} out` : "free");
  return [contextWindow && `${Math.round(contextWindow / 1000)}k`, rates].filter(Boolean).join(" · ");
}

async function useModel({ ui, chat }: Scene, model: string): Promise<void> {
  await chat.set({ model });
  ui.transcript.note(`This project now uses ${chat.info?.model}.`);
}
