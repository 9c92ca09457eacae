import { hasCode, retry, unlessMissing } from "../../client/index.js";
import { type Job, locked, runSteps, type Step, type Steps } from "../../provider/job.js";
import type { DesiredResource, Resource } from "../../provider/resource.js";
import { postNewName, type RestKind } from "../../provider/rest.js";

// To bring a bridge up or down, Incus looks at every interface of the host, and gives up if one goes meanwhile:
// as one does whenever any instance stops. Except in a rename or on a cluster, it has then changed nothing.

const isVanished = (error: unknown): boolean => hasCode(error, "interface-vanished");
const again = <T>(send: () => Promise<T>): Promise<T> =>
  retry({ when: isVanished, retries: 7, minTimeout: 50, maxTimeout: 300 }, send);

/** Has the network kind send its requests again when they fail because an interface has vanished. */
export function retryingVanishedInterfaces(kind: RestKind): RestKind {
  const { api } = kind;
  const create = (resource: DesiredResource): Steps => {
    const steps = kind.create(resource);
    return resource.graph.server.clustered ? [(job) => again(() => createOrWithdraw(job, steps))] : steps;
  };
  const remove = (resource: Resource): Steps =>
    takingBridgeDown(resource, (job) => again(() => runSteps(job, kind.delete(resource))));
  const rename: Step = (job) =>
    runSteps(
      job,
      takingBridgeDown(job.resource, () => again(() => renameOrUndo(job))),
    );
  return {
    ...kind,
    api: {
      ...api,
      post: (...args) => again(() => api.post(...args)),
      write: (...args) => again(() => api.write(...args)),
    },
    rename: { parts: ["name"], request: rename },
    create,
    replace: (resource) => [...remove(resource), ...create(resource)],
    delete: remove,
  };
}

/** A bridge that goes down is a vanishing interface too, and many at once would use up each other's attempts. */
function takingBridgeDown({ graph, live }: Resource, step: Step): Steps {
  return graph.server.flavor === "incus" && live?.body.type === "bridge" ? locked("bridges", [step]) : [step];
}

/** A cluster keeps a bridge that failed on some member, and takes no second request to make it. */
async function createOrWithdraw(job: Job, create: Steps): Promise<void> {
  try {
    await runSteps(job, create);
  } catch (error) {
    if (isVanished(error)) await again(() => unlessMissing(job.client.write("DELETE", job.api.url(job.address))));
    throw error;
  }
}

/** A rename that fails halfway leaves the bridge down under its new name, and no edit brings it up. Renaming does. */
async function renameOrUndo(job: Job): Promise<void> {
  const { client, api, address, resource } = job;
  const renamed = api.url(resource.address);
  const undo = async () => (await client.find(renamed)) && client.write("POST", renamed, { name: address.name });
  try {
    await postNewName(job);
  } catch (error) {
    if (isVanished(error)) await again(undo);
    throw error;
  }
}
