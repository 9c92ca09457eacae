import { expect, it, vi } from "vitest";
import { DISTURBED } from "../src/client/client.js";
import { retry, ServerError, unlessMissing } from "../src/client/index.js";

const bystander = new ServerError(404, "Failed getting ACL usage: Network ACL not found");
const missing = new ServerError(404, "Network ACL not found");

it("does not take a 404 about another resource for the absence of this one", async () => {
  await expect(unlessMissing(Promise.reject(missing))).resolves.toBeUndefined();
  await expect(unlessMissing(Promise.reject(bystander))).rejects.toBe(bystander);
});

it("sends a request again after such a 404, and after no other", async () => {
  const send = vi.fn().mockRejectedValueOnce(bystander).mockRejectedValueOnce(missing).mockResolvedValue("done");
  await expect(retry(DISTURBED, send)).rejects.toBe(missing);
  expect(send).toHaveBeenCalledTimes(2);
});
