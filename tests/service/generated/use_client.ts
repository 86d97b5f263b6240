// A fit, a score, a job and a plot through the types that openapi-typescript makes. The argument is the service's URL.
import createClient from "openapi-fetch";
import type { paths } from "./schema.js";

declare const process: { argv: string[] };

const client = createClient<paths>({ baseUrl: process.argv[2] });
const data = [0, 1, 2, 10, 11, 12, 1000].map((x) => ({ x }));

const { data: fit } = await client.POST("/cluster/dbkifcm", { body: { data, k: 2, save_as: "typescript" } });
if (typeof fit !== "object" || !("centers" in fit) || !fit.labels) throw new Error("no fit");
const labels = fit.labels;

const { data: score } = await client.POST("/evaluate/silhouette", { body: { data, labels } });
if (typeof score !== "object" || !("score" in score)) throw new Error("no score");

const { data: job } = await client.POST("/cluster/kmeans", {
  params: { header: { Prefer: "respond-async" } },
  body: { data: [[0, 0], [0, 1], [9, 9]], k: 2 },
});
if (typeof job !== "object" || !("id" in job)) throw new Error("no job");
const { data: result } = await client.GET("/jobs/{id}/result", {
  params: { path: { id: job.id }, header: { prefer: "wait=600" } },
});
if (typeof result !== "object" || !("sse" in result)) throw new Error("no result");

const { data: picture } = await client.POST("/plot/clusters", { body: { data, labels }, parseAs: "arrayBuffer" });
if (!picture) throw new Error("no picture");

const model = { path: { name: "typescript" } };
const { data: predicted } = await client.POST("/models/{name}/predict", { params: model, body: { data } });
if (typeof predicted !== "object" || !("outlier_count" in predicted)) throw new Error("no prediction");
const { data: exported } = await client.GET("/models/{name}", { params: model });
if (!exported) throw new Error("no model");
const { data: imported } = await client.PUT("/models/{name}", { params: model, body: exported });
await client.DELETE("/models/{name}", { params: model });

// @ts-expect-error: k is required.
const { error } = await client.POST("/cluster/kmeans", { body: { data } });

console.log(
  JSON.stringify({
    sizes: fit.sizes,
    score: score.score,
    job_sse: result.sse,
    picture: new TextDecoder().decode(picture.slice(1, 4)),
    flagged: predicted.outlier_count,
    revision: imported?.revision,
    faulty_field: error?.field,
  }),
);
