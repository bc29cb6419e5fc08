// The list of jobs, and the page that follows one to its result.

import { call, get, path, post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { address, go } from "../lib/navigation.js";
import { moment, sentenceCase, whole } from "../lib/words.js";
import { searchCurve } from "../parts/charts.js";
import { action, attempt, download } from "../parts/controls.js";
import { badge, card, empty, heading, hint, link, linkButton, notice, row, table } from "../parts/layout.js";
import { comparisonResult } from "../results/comparison.js";
import { evaluationResult } from "../results/evaluation.js";
import { mapResult } from "../results/map.js";
import { trainingResult } from "../results/training.js";

const KINDS = {
  train: { title: "Training", result: trainingResult },
  evaluation: { title: "Evaluation", result: evaluationResult },
  comparison: { title: "Comparison", result: comparisonResult },
  map: { title: "Map", result: mapResult },
  features: { title: "Features", result: () => notice("good", "The features are ready to download.") },
};
const STAGES = new Map([
  ["features", "Measuring the textures"],
  ["embedding", "Preparing the features"],
  ["members", "Training the members"],
  ["growing", "Growing trees"],
  ["search", "Searching for the best weights"],
  ["calibration", "Calibrating the probabilities"],
  ["report", "Writing the report"],
  ["tiles", "Deciding on the tiles"],
]);
const TONES = { succeeded: "good", failed: "error", cancelled: "warning" };
const [PAGE, POLL_SECONDS, RETRY_MILLISECONDS] = [50, 0.4, 2000];

const stateBadge = ({ state }) => badge(TONES[state] ?? "plain", state);
const titleOf = (job) => `${KINDS[job.kind].title}: ${job.subject}`;
const jobTable = (jobs) =>
  table(
    ["Job", "State", "Started", "By"],
    jobs.map((job) => [
      link(address("jobs", job.id), titleOf(job)),
      stateBadge(job),
      moment(job.created_at),
      job.created_by,
    ]),
  );

export async function recentJobs(kind, title) {
  const { items } = await get("/jobs", { kind, limit: 5 });
  return items.length > 0 && card(title, jobTable(items));
}

export async function jobListPage({ query }) {
  const offset = Number(query.offset ?? 0);
  const { items, total } = await get("/jobs", { limit: PAGE, offset });
  const older =
    offset + PAGE < total && row(linkButton(address("jobs", null, { offset: offset + PAGE }), "Older"));
  return [
    heading("Jobs", "Jobs run on the server, so they go on when you close this page."),
    items.length
      ? card(null, jobTable(items), older)
      : empty("Trainings, maps and comparisons will be listed here."),
  ];
}

function stageWords({ state, stage, step }) {
  if (state === "queued") return "Waiting for a free worker";
  const doing = STAGES.get(stage) ?? sentenceCase(stage ?? "starting");
  return stage === "search" ? `${doing}: generation ${whole(step)}` : `${doing}…`;
}

async function outcome(job) {
  if (job.state === "failed") return notice("error", job.error);
  if (job.state === "cancelled")
    return notice("warning", job.error ?? "The job was cancelled, and nothing was published.");
  const file = (name) => download(name, path`/jobs/${job.id}/files/${name}`, name);
  const files = job.result.files?.length > 0 && card("Downloads", row(job.result.files.map(file)));
  return [await KINDS[job.kind].result(job), files];
}

/** Shows the job's progress in `outlet` until it ends or the user leaves, and gives its last state. */
async function follow(job, outlet, signal) {
  const [stage, bar] = [h("p", { role: "status" }), h("progress", { "aria-label": "Progress" })];
  const [curve, trouble] = [h("div.plot"), h("div")];
  const cancel = action("Cancel", () => post(path`/jobs/${job.id}/cancel`));
  fill(
    outlet,
    card(null, stage, bar, trouble, curve, cancel, hint("You can leave this page. The job goes on.")),
  );
  while (!TONES[job.state] && !signal.aborted) {
    if (stage.textContent !== stageWords(job)) fill(stage, stageWords(job));
    bar.value = job.progress;
    if (job.curve.length > 1) fill(curve, searchCurve({ best: job.curve }));
    try {
      job = await get(path`/jobs/${job.id}`, { wait: POLL_SECONDS });
      fill(trouble);
    } catch (error) {
      if (error.status && error.status < 500) throw error;
      fill(trouble, notice("warning", "The server is not answering. Still trying…"));
      await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
    }
  }
  return job;
}

export async function jobPage({ name, signal }) {
  const first = await get(path`/jobs/${name}`);
  const [body, state] = [h("div.sections"), h("span")];
  attempt(body, async () => {
    const job = await follow(first, body, signal);
    if (signal.aborted) return;
    const remove = () => call("DELETE", path`/jobs/${name}`).then(() => go("jobs"));
    const result = h("div.sections");
    fill(body, result, action("Delete job", remove, "Delete this job and its files? Any model stays."));
    await attempt(result, async () => fill(result, await outcome(job)));
    fill(state, stateBadge(job));
  });
  return [
    heading([titleOf(first), state], `Started ${moment(first.created_at)} by ${first.created_by}.`),
    body,
  ];
}
