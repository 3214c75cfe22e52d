// Draws one run. Users' text only ever reaches the page as text nodes and attribute values.
//
//   drawRun(element, overview, source)
//
// `overview` comes from views/overview.py. Call again with a newer one to update a live run: filters, scroll
// positions and the open log stay. `source` fetches what an overview leaves out; either function may be async:
//
//   source.tasks({stage, status, text, offset, limit})   as overview.task_page
//   source.log(task, status)                             as overview.task_log
//   source.local                                         true if asking for tasks costs nothing
"use strict";

const drawRun = (() => {
  const STATUSES = ["ran", "cached", "skipped", "failed", "blocked", "cancelled", "running"];
  const PAGE = 100;
  const MOST_LOADED_UNASKED = 2000;
  const BOX = { width: 176, height: 62, across: 44, down: 16, lane: 6 };

  // Elements and words

  function el(tag, className, ...children) {
    const node = document.createElement(tag);
    if (className) node.className = className;
    node.append(...children.flat().filter((child) => child || child === 0));
    return node;
  }

  function svg(tag, attributes) {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    return node;
  }

  const set = Object.assign;
  const button = (className, onclick, ...children) => set(el("button", className, ...children), { type: "button", onclick });
  const badge = (status) => el("span", `badge is-${status}`, status);
  const muted = (text) => el("p", "muted", text);
  const section = (title, ...children) => el("section", "", el("h2", "", title), ...children);
  const number = (n) => (n === null ? "not finite" : n.toLocaleString("en", Math.abs(n) < 1 ? { maximumSignificantDigits: 4 } : {}));
  const plural = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
  const present = (counts) => STATUSES.filter((status) => counts[status]);
  const sum = (counts) => Object.values(counts).reduce((a, b) => a + b, 0);

  function duration(seconds) {
    if (seconds < 0.9995) return seconds && seconds < 0.001 ? "<1ms" : `${Math.round(seconds * 1000)}ms`;
    if (seconds < 59.95) return `${seconds.toFixed(1)}s`;
    const whole = Math.round(seconds);
    if (whole < 3600) return `${Math.floor(whole / 60)}m ${whole % 60}s`;
    return `${Math.floor(whole / 3600)}h ${Math.floor((whole % 3600) / 60)}m`;
  }

  function progress(counts, total) {
    const parts = present(counts).map((status) => {
      const part = el("span", `is-${status}`);
      part.style.width = `${(100 * counts[status]) / total}%`;
      return part;
    });
    return el("span", "progress", parts);
  }

  function mainStatus(counts) {
    return ["running", "failed", "cancelled", "blocked", "ran", "cached", "skipped"].find((s) => counts[s]) ?? "waiting";
  }

  function pairs(title, entries) {
    const rows = entries.flatMap(([name, text]) => [el("dt", "", name), el("dd", "", text)]);
    return entries.length > 0 && section(title, el("dl", "", rows));
  }

  // The top of the page

  function heading(run) {
    const facts = [`run ${run.run}`, new Date(run.started * 1000).toLocaleString(), duration(run.seconds)];
    if (run.sitting > 1) facts.push(`resumed ${plural(run.sitting - 1, "time")}`);
    const counts = present(run.counts).map((s) => el("span", `count is-${s}`, `${number(run.counts[s])} ${s}`));
    const left = run.total - sum(run.counts);
    if (left) counts.push(el("span", "count", `${number(left)} ${run.status === "running" ? "waiting" : "not finished"}`));
    return [
      el("h1", "", run.pipeline, badge(run.status)),
      muted(facts.join(" · ")),
      progress(run.counts, run.total),
      el("p", "counts", counts),
      run.error && el("pre", "error", run.error),
    ];
  }

  function attention(run, view) {
    const row = (task, ...rest) => el("li", "", button("link", () => view.open(task), task.name), ...rest);
    const failures = run.failures.map((task) => row(task, el("pre", "error", task.error)));
    const more = (run.counts.failed ?? 0) - failures.length;
    const running = run.running.map((task) =>
      row(
        { ...task, status: "running" },
        el("span", "muted", duration(task.seconds), task.total > 0 && ` · ${number(task.done)} of ${number(task.total)}`),
        task.total > 0 && progress({ running: task.done }, task.total),
      ),
    );
    return [
      failures.length > 0 &&
        section("Failures", el("ul", "failures scrolls", failures), more > 0 && muted(`${number(more)} more are in the task list.`)),
      running.length > 0 && section("Running", el("ul", "running scrolls", running)),
    ];
  }

  function facts(run) {
    return [
      pairs("Parameters", Object.entries(run.params)),
      pairs("Metrics", Object.entries(run.metrics).map(([name, n]) => [name, number(n)])),
      run.value !== null && section("Value", el("pre", "", run.value)),
    ];
  }

  // The graph: columns by depth. An edge that skips columns gets a lane through each, shared with its siblings.

  function layOut(run) {
    const nodes = new Map(run.stages.map((stage) => [stage.name, { stage, height: BOX.height, column: 0, sources: [], lanes: [] }]));
    for (const [from, to] of run.edges) nodes.get(to).column = Math.max(nodes.get(to).column, nodes.get(from).column + 1);
    const columns = [];
    for (const node of nodes.values()) (columns[node.column] ??= []).push(node);
    const routes = run.edges.map(([from, to, on]) => {
      const [source, target] = [nodes.get(from), nodes.get(to)];
      const points = [source];
      for (let column = source.column + 1; column < target.column; column++) {
        if (!source.lanes[column]) columns[column].push((source.lanes[column] = { height: BOX.lane, column, sources: [points.at(-1)] }));
        points.push(source.lanes[column]);
      }
      target.sources.push(points.at(-1));
      return { points: [...points, target], on };
    });
    let height = 0;
    for (const column of columns) {
      for (const node of column) node.wish = node.sources.reduce((y, source) => y + source.y / node.sources.length, 0);
      let top = 0;
      for (const node of column.sort((a, b) => a.wish - b.wish)) {
        node.x = node.column * (BOX.width + BOX.across);
        node.y = Math.max(top + node.height / 2, node.wish - (column.length > 1 ? BOX.height / 2 : 0));
        top = node.y + node.height / 2 + BOX.down;
      }
      height = Math.max(height, top - BOX.down);
    }
    return { nodes, routes, height, width: columns.length * (BOX.width + BOX.across) - BOX.across };
  }

  function wire({ points, on }, critical) {
    let path = `M${points[0].x + BOX.width},${points[0].y}`;
    points.slice(1).forEach((point, index) => {
      const bend = point.x - BOX.across / 2;
      path += ` C${bend},${points[index].y} ${bend},${point.y} ${point.x - 5},${point.y}`;
      path += point.stage ? " m-2,-4 l6,4 l-6,4" : ` H${point.x + BOX.width}`;
    });
    const line = svg("path", { d: path, class: `on-${on}${critical ? " critical" : ""}` });
    line.append(set(svg("title", {}), { textContent: `${points[0].stage.name} → ${points.at(-1).stage.name} on ${on}` }));
    return line;
  }

  function stageBox({ stage, x, y }, run, view) {
    const statuses = present(stage.counts);
    const finished = sum(stage.counts) - (stage.counts.running ?? 0);
    let words = statuses.map((status) => (stage.total > 1 ? `${number(stage.counts[status])} ${status}` : status)).join(", ");
    if (stage.total > 1 && finished < stage.total) words = `${number(finished)} of ${number(stage.total)}`;
    words ||= stage.calls ? "called pipeline" : !stage.total ? "no tasks" : run.status === "running" ? "waiting" : "not finished";
    const box = button(
      `stage is-${mainStatus(stage.counts)}${stage.calls ? " calls" : ""}${stage.total > 1 ? " loop" : ""}`,
      () => view.tasks.showStage(stage.name),
      el("b", "", stage.name),
      el("span", "muted", words, (stage.counts.ran || stage.counts.failed) && stage.end && ` · ${duration(stage.end - stage.start)}`),
      stage.total > 0 && progress(stage.counts, stage.total),
    );
    set(box.style, { left: `${x}px`, top: `${y - BOX.height / 2}px`, width: `${BOX.width}px`, height: `${BOX.height}px` });
    return set(box, { title: `${stage.name}: ${words}` });
  }

  function graph(run, view) {
    if (!run.stages.length) return [];
    const { nodes, routes, width, height } = layOut(run);
    const next = new Map(run.critical_path.map((name, index) => [name, run.critical_path[index + 1]]));
    const lines = svg("svg", { width, height });
    for (const route of routes) lines.append(wire(route, next.get(route.points[0].stage.name) === route.points.at(-1).stage.name));
    const canvas = el("div", "canvas", lines, [...nodes.values()].map((node) => stageBox(node, run, view)));
    set(canvas.style, { width: `${width}px`, height: `${height}px` });
    const keys = [
      run.critical_path.length > 1 && el("span", "key critical", "critical path"),
      routes.some((route) => route.on === "failure") && el("span", "key on-failure", "on failure"),
      routes.some((route) => route.on === "always") && el("span", "key on-always", "always"),
      run.omitted_stages > 0 && `${plural(run.omitted_stages, "quicker stage")} not drawn`,
    ];
    return [section("Stages", el("div", "graph scrolls", canvas), el("p", "keys muted", keys))];
  }

  // The timeline

  function timeScale(run) {
    const timed = run.stages.filter((stage) => stage.start);
    const start = Math.min(...timed.map((stage) => stage.start));
    return { timed, start, length: Math.max(...timed.map((stage) => stage.end - start), 0.001) };
  }

  function timeBar(scale, start, seconds, className) {
    if (!start) return el("span", "track");
    const bar = el("span", className);
    const percent = (time) => `${Math.min(100, Math.max(0, (100 * time) / scale.length))}%`;
    set(bar.style, { left: percent(start - scale.start), width: percent(seconds) });
    return el("span", "track", bar);
  }

  function timeline(run) {
    const scale = timeScale(run);
    if (!scale.timed.length) return [];
    const rows = scale.timed.sort((a, b) => a.start - b.start).flatMap((stage) => [
      set(el("span", stage.critical ? "name critical" : "name", stage.name), { title: stage.name }),
      timeBar(scale, stage.start, stage.end - stage.start, `is-${mainStatus(stage.counts)}${stage.critical ? " critical" : ""}`),
      el("span", "number", duration(stage.end - stage.start)),
    ]);
    const ticks = [0, 1, 2, 3, 4].map((quarter) => el("span", "", quarter ? duration((scale.length * quarter) / 4) : "0"));
    const names = run.critical_path;
    const path = names.length > 12 ? [...names.slice(0, 6), `${names.length - 12} more`, ...names.slice(-6)] : names;
    return [
      section(
        "Timeline",
        el("div", "timeline scrolls", el("span"), el("span", "ticks muted", ticks), el("span"), rows),
        el("p", "path", el("b", "critical", "Critical path: "), path.join(" → ")),
      ),
    ];
  }

  // Tasks and logs

  class TaskList {
    constructor(view) {
      this.view = view;
      this.offset = 0;
      this.request = 0;
      const search = () => this.turnTo(0);
      this.stage = set(el("select"), { onchange: search, ariaLabel: "Stage" });
      this.status = set(el("select"), { onchange: search, ariaLabel: "Status" });
      this.text = set(el("input"), { oninput: search, type: "search", placeholder: "Filter by name", ariaLabel: "Name" });
      this.status.append(new Option("Any status", ""), ...STATUSES.slice(0, -1).map((status) => new Option(status, status)));
      this.body = el("div", "tasks");
      this.element = section("Tasks", el("div", "filters", this.text, this.stage, this.status), this.body);
    }

    update() {
      const { run, source } = this.view;
      if (this.stage.length !== run.stages.length + 1) {
        const chosen = this.stage.value;
        this.stage.replaceChildren(new Option("Any stage", ""), ...run.stages.map(({ name }) => new Option(name, name)));
        this.stage.value = chosen;
      }
      const progress = JSON.stringify([run.status, run.counts]);
      if (progress === this.progress) return;
      this.progress = progress;
      if (source.local || run.total <= MOST_LOADED_UNASKED) this.turnTo(this.offset);
      else if (!this.request) this.body.replaceChildren(button("", () => this.turnTo(0), `List ${plural(run.total, "task")}`));
    }

    showStage(name) {
      this.stage.value = name;
      this.turnTo(0).then(() => this.element.scrollIntoView({ block: "nearest" }));
    }

    async turnTo(offset) {
      const request = ++this.request;
      this.offset = offset;
      const query = { stage: this.stage.value, status: this.status.value, text: this.text.value, offset, limit: PAGE };
      const content = await attempt(async () => this.page(await this.view.source.tasks(query)));
      if (request === this.request) this.body.replaceChildren(...content);
    }

    page({ total, tasks }) {
      if (!total) return [muted("No finished task matches.")];
      const scale = timeScale(this.view.run);
      const rows = tasks.map((task) => {
        const executed = task.status === "ran" || task.status === "failed";
        const cells = [
          button("link", () => this.view.open(task), task.name),
          badge(task.status),
          executed && duration(task.seconds),
          timeBar(scale, executed && task.started, task.seconds, `is-${task.status}`),
          [task.error?.split("\n")[0] ?? task.reasons.join("; "), el("div", "muted", metricsText(task))],
        ];
        return el("tr", "", cells.map((cell) => el("td", "", cell)));
      });
      const head = el("tr", "", ["Task", "Status", "Time", "When", "Why"].map((title) => el("th", "", title)));
      const turn = (label, to) => set(button("", () => this.turnTo(to), label), { disabled: to < 0 || to >= total });
      const range = `${number(this.offset + 1)} to ${number(this.offset + tasks.length)} of ${number(total)}`;
      const pager = total > PAGE && el("p", "pager", turn("Previous", this.offset - PAGE), range, turn("Next", this.offset + PAGE));
      return [el("table", "", el("thead", "", head), el("tbody", "", rows)), pager || ""];
    }
  }

  function metricsText(task) {
    return Object.entries(task.metrics ?? {}).map(([name, n]) => `${name} = ${number(n)}`).join("; ");
  }

  async function attempt(load) {
    try {
      return await load();
    } catch (error) {
      return [el("p", "error", `Could not be loaded: ${error.message}`)];
    }
  }

  class TaskDialog {
    constructor(view) {
      this.view = view;
      this.about = el("div");
      this.log = el("div", "log");
      this.element = el("dialog", "", button("close", () => this.element.close(), "Close"), this.about, this.log);
      this.element.onclick = (event) => event.target === this.element && this.element.close();
    }

    open(task) {
      this.task = task;
      this.shown = undefined;
      const details = [
        task.attempts > 0 && `${duration(task.seconds)}, ${plural(task.attempts, "attempt")}`,
        task.reasons?.length > 0 && `Why: ${task.reasons.join("; ")}`,
        metricsText(task),
      ];
      this.about.replaceChildren(
        el("h2", "", task.name, task.status !== "running" && badge(task.status)),
        ...details.filter(Boolean).map(muted),
        task.error ? el("pre", "error", task.error) : "",
      );
      this.log.replaceChildren();
      this.element.showModal();
      this.update();
    }

    async update() {
      const { task, log: box, view } = this;
      if (!this.element.open) return;
      const content = await attempt(async () => {
        const log = await view.source.log(task.name, task.status);
        if (!log) return [muted("No output.")];
        return [
          log.run !== view.run.run ? muted(`From run ${log.run}, which made this result.`) : "",
          log.omitted ? muted(`${plural(log.omitted, "earlier byte")} left out; \`pipectl logs\` shows everything.`) : "",
          el("pre", "", log.text),
        ];
      });
      const text = content.map((node) => node.textContent).join();
      if (task !== this.task || text === this.shown) return;
      const atEnd = box.scrollTop + box.clientHeight >= box.scrollHeight - 4;
      this.shown = text;
      box.replaceChildren(...content);
      if (atEnd) box.scrollTop = box.scrollHeight;
    }
  }

  // The whole

  class RunView {
    constructor(element, id) {
      this.id = id;
      this.tasks = new TaskList(this);
      this.dialog = new TaskDialog(this);
      this.parts = [
        [el("header"), heading],
        [el("div", "part"), attention],
        [el("div", "facts"), facts],
        [el("div", "part"), graph],
        [el("div", "part"), timeline],
      ];
      this.element = el("div", "pipectl-run", this.parts.map(([part]) => part), this.tasks.element, this.dialog.element);
      element.replaceChildren(this.element);
    }

    open(task) {
      this.dialog.open(task);
    }

    update(run, source) {
      set(this, { run, source });
      for (const [part, draw] of this.parts) {
        const fresh = el("div", "", draw(run, this));
        if (fresh.innerHTML === part.innerHTML) continue; // keeps the focus and any selected text
        const positions = [...part.querySelectorAll(".scrolls")].map((box) => [box.scrollLeft, box.scrollTop]);
        part.replaceChildren(...fresh.childNodes);
        part.querySelectorAll(".scrolls").forEach((box, index) => positions[index] && box.scrollTo(...positions[index]));
      }
      this.tasks.update();
      this.dialog.update();
    }
  }

  const views = new WeakMap();

  function draw(element, run, source) {
    const known = views.get(element);
    if (known?.id !== run.run || known.element.parentNode !== element) views.set(element, new RunView(element, run.run));
    views.get(element).update(run, source);
  }

  return set(draw, { el, svg, button, badge, muted, section, number, duration }); // for a page around it
})();
