// The daemon's page: the pipelines, one pipeline, and one run, which run.js draws. Text is never parsed as HTML.
"use strict";

(() => {
  const { el, svg, button, badge, muted, section, number, duration } = drawRun;
  const set = Object.assign;
  const [nav, notice, main] = ["nav", "#notice", "main"].map((selector) => document.querySelector(selector));
  const MOST_RUNS = 1000;
  const MOST_CHARTS = 12;

  // The server. The token goes in a header and never in a cookie, so no other site can have it sent.

  async function ask(path, body, headers) {
    const response = await fetch(`api/${path}`, {
      method: body ? "POST" : "GET",
      body: body && JSON.stringify(body),
      headers: { Authorization: `Bearer ${sessionStorage.token}`, "Content-Type": "application/json", ...headers },
    }).catch(() => {
      throw new Error("The daemon does not answer.");
    });
    if (response.ok) return response.json();
    const { problems } = await response.json().catch(() => ({ problems: [{ message: `HTTP status ${response.status}` }] }));
    throw set(new Error(problems.map(problemText).join("\n")), { status: response.status, problems });
  }

  const pathOf = (name, run) => `pipelines/${encodeURIComponent(name)}${run ? `/runs/${encodeURIComponent(run)}` : ""}`;
  const isOpen = (run) => run.exit_status === null;

  // Words and elements

  const link = (path, ...children) => set(el("a", "", ...children), { href: `#/${path}` });
  const moment = (time, timeStyle = "medium") => new Date(time * 1000).toLocaleString([], { dateStyle: "medium", timeStyle });
  const pairsText = (values) => Object.entries(values).map(([name, value]) => `${name}=${value}`).join("  ");

  function problemText({ file, line, message, hint }) {
    return `${file ? `${file}${line ? `:${line}` : ""}: ` : ""}${message}${hint ? ` (${hint})` : ""}`;
  }

  function table(className, titles, rows) {
    const head = el("tr", "", titles.map((title) => el("th", "", title)));
    const body = rows.map((cells) => el("tr", "", cells.map((cell) => el("td", "", cell))));
    return el("div", "wide", el("table", className, el("thead", "", head), el("tbody", "", body)));
  }

  // Only what has changed is replaced, which keeps the focus and any selected text.
  function fill(element, ...children) {
    const fresh = el("div", "", ...children);
    if (fresh.innerHTML !== element.innerHTML) element.replaceChildren(...fresh.childNodes);
  }

  function scheduleLine(schedule) {
    const rule = schedule.cron ? [el("code", "", schedule.cron), ` ${schedule.timezone}`] : ["continuous"];
    const next = schedule.next && el("div", "muted", `next ${moment(schedule.next, "long")}`);
    return el("div", "schedule", el("b", "", schedule.name), " ", rule, next);
  }

  const problemLines = (pipeline) => pipeline.problems.map((problem) => el("pre", "error", problemText(problem)));

  // Each view fills `main`, and returns a function that refreshes it and says in how many seconds to do so again.

  function pipelinesView() {
    const body = el("div");
    main.replaceChildren(el("div", "pipectl-run own", el("h1", "", "Pipelines"), el("section", "", body)));
    return async () => {
      const rows = (await ask("pipelines")).map(({ latest, ...pipeline }) => [
        [link(pathOf(pipeline.name), el("b", "", pipeline.name)), el("div", "muted", pipeline.description), ...problemLines(pipeline)],
        el("code", "", pipeline.version),
        pipeline.schedules.map(scheduleLine),
        latest && [link(pathOf(pipeline.name, latest.run), badge(latest.status)), el("div", "muted", moment(latest.started ?? latest.queued))],
      ]);
      const nothing = muted("Nothing is served yet. `pipectl deploy SPEC` adds a pipeline, with no restart.");
      fill(body, rows.length ? table("pipelines", ["Pipeline", "Version", "Schedules", "Latest run"], rows) : nothing);
      return 3;
    };
  }

  function pipelineView(name) {
    const [head, form, charts, history] = [el("header"), el("div", "part"), el("div", "part"), el("div")];
    main.replaceChildren(el("div", "pipectl-run own", head, form, charts, section("Runs", history)));
    let [limit, shape] = [30, null];
    async function refresh() {
      const [pipeline, runs] = await Promise.all([ask(pathOf(name)), ask(`${pathOf(name)}/runs?limit=${limit}`)]);
      const title = el("h1", "", name, pipeline.version && el("code", "muted", pipeline.version));
      fill(head, title, muted(pipeline.description), el("div", "schedules", pipeline.schedules.map(scheduleLine)), problemLines(pipeline));
      const fields = JSON.stringify(pipeline.params);
      if (fields !== shape) form.replaceChildren(section("Start a run", startForm(name, pipeline.params, form.firstChild)));
      shape = fields;
      fill(charts, metricCharts(name, runs));
      const showMore = () => ((limit = Math.min(limit * 3, MOST_RUNS)), refresh());
      const more = runs.length === limit && limit < MOST_RUNS && el("p", "", button("", showMore, "Show more"));
      fill(history, runs.length ? historyTable(name, runs) : muted("It has not run yet."), more);
      return runs.some(isOpen) ? 1 : 3;
    }
    return refresh;
  }

  function historyTable(name, runs) {
    const rows = runs.map((run) => [
      [link(pathOf(name, run.run), run.run), el("div", "muted", run.schedule ?? (run.queued ? "submitted" : "command line"))],
      badge(run.status),
      moment(run.started ?? run.queued),
      run.seconds !== null && duration(run.seconds),
      Object.entries(run.counts).filter(([, n]) => n).map(([status, n]) => `${number(n)} ${status}`).join(", "),
      set(el("code", "clipped", pairsText(run.params)), { title: pairsText(run.params) }),
    ]);
    return table("history", ["Run", "Status", "Started", "Time", "Tasks", "Parameters"], rows);
  }

  // Metrics over time

  function metricCharts(name, runs) {
    const ended = runs.filter((run) => !isOpen(run) && run.started).sort((a, b) => a.started - b.started);
    const metrics = [...new Set(ended.flatMap((run) => Object.keys(run.metrics)))].sort();
    const series = [["run time", duration, (run) => run.seconds], ...metrics.map((key) => [key, number, (run) => run.metrics[key]])];
    const drawn = series
      .map(([title, word, of]) => [title, word, ended.map((run) => [run, of(run)]).filter(([, n]) => Number.isFinite(n))])
      .filter(([, , points]) => points.length > 1);
    const rest = drawn.length > MOST_CHARTS && muted(`${drawn.length - MOST_CHARTS} more metrics are on each run's page.`);
    const figures = drawn.slice(0, MOST_CHARTS).map((each) => chart(name, ...each));
    return drawn.length > 0 && section("Metrics over time", el("div", "charts", figures), rest);
  }

  function chart(name, title, word, points) {
    const values = points.map(([, n]) => n);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    const x = (index) => 6 + (288 * index) / (points.length - 1);
    const y = (n) => (high > low ? 64 - (58 * (n - low)) / (high - low) : 35);
    const picture = svg("svg", { viewBox: "0 0 300 70", role: "group", "aria-label": title });
    picture.append(svg("polyline", { points: values.map((n, index) => `${x(index)},${y(n)}`).join(" ") }));
    points.forEach(([run, n], index) => {
      const dot = svg("a", { href: `#/${pathOf(name, run.run)}`, class: `is-${run.status}` });
      dot.append(svg("circle", { cx: x(index), cy: y(n), r: 3 }), set(svg("title", {}), { textContent: `${word(n)}, ${moment(run.started)}` }));
      picture.append(dot);
    });
    const caption = el("figcaption", "", el("span", "name", title), el("b", "", word(values.at(-1))));
    return el("figure", "", caption, picture, el("div", "muted", `${word(low)} to ${word(high)} in ${points.length} runs`));
  }

  // Forms. A field that is left empty is not sent, so the server's own order of defaults holds.

  function control(param) {
    const choices = param.type === "bool" ? ["true", "false"] : param.type !== "list" && param.choices;
    if (param.secret) return set(el("input"), { type: "password", autocomplete: "off" });
    if (choices) return el("select", "", new Option(param.default ?? "", ""), choices.map((choice) => new Option(choice)));
    const input = set(el(param.type === "dict" ? "textarea" : "input"), { placeholder: param.default ?? "" });
    if (param.type === "int" || param.type === "float") {
      set(input, { type: "number", step: param.type === "int" ? 1 : "any", min: param.min ?? "", max: param.max ?? "" });
    }
    if (param.type === "date") input.type = "date";
    if (param.type === "datetime") set(input, { type: "datetime-local", step: 1 });
    return input;
  }

  function field(param, earlier) {
    const input = set(control(param), { name: `param:${param.name}` });
    input.value = earlier?.querySelector(`[name="${CSS.escape(input.name)}"]`)?.value ?? "";
    const forms = { list: "a,b,c or JSON", dict: "JSON", duration: "as in 1h30m", path: "on the server" };
    const facts = [
      param.secret ? "secret" : param.type,
      forms[param.type],
      param.required && "required",
      param.type.startsWith("date") && param.default && `default ${param.default}`,
      param.type === "list" && param.choices && `of ${param.choices.join(", ")}`,
    ];
    const label = el("span", "", el("b", "", param.name), el("span", "muted", ` ${facts.filter(Boolean).join(" · ")}`));
    return el("label", "", label, input, el("span", "muted", param.help));
  }

  function paramForm(params, verb, send, earlier) {
    const [error, submit] = [set(el("pre", "error"), { role: "alert" }), el("button", "primary", verb)];
    const form = el("form", "", el("div", "fields", params.map((param) => field(param, earlier))), error, submit);
    form.onsubmit = async (event) => {
      event.preventDefault();
      const given = [...new FormData(form)].filter(([, text]) => text !== "").map(([key, text]) => [key.slice("param:".length), text]);
      [submit.disabled, error.textContent] = [true, ""];
      await send(Object.fromEntries(given)).catch((fault) => {
        error.textContent = fault.problems?.map((problem) => problem.message).join("\n") ?? fault.message;
      });
      submit.disabled = false;
    };
    return form;
  }

  function startForm(name, params, earlier) {
    const formId = crypto.getRandomValues(new Uint32Array(4)).join("");
    let edits = 0; // a second press after a lost answer starts no second run, unless something was changed
    const start = async (given) => {
      const run = await ask(`${pathOf(name)}/runs`, { params: given }, { "Idempotency-Key": `${formId}-${edits}` });
      location.hash = `#/${pathOf(name, run.run)}`;
    };
    return set(paramForm(params, "Start", start, earlier), { oninput: () => edits++ });
  }

  // One run

  function runView(name, id) {
    const path = pathOf(name, id);
    const [about, actions, drawing] = [el("div"), el("div", "actions"), el("div")];
    main.replaceChildren(el("div", "pipectl-run own toolbar", about, actions), drawing);
    const source = {
      tasks: (query) => ask(`${path}/tasks?${new URLSearchParams(query)}`),
      log: (task, status) => ask(`${path}/log?${new URLSearchParams({ task, status })}`),
    };
    let offered;

    async function offer(run) {
      const act = (verb, body) => ask(`${path}/${verb}`, body).then(() => refreshNow());
      if (run.can_cancel) return paramForm([], run.stopping ? "Stop at once" : "Cancel", () => act("cancel", { force: run.stopping }));
      if (!run.can_resume) return "";
      const secrets = (await ask(pathOf(name))).params.filter((param) => param.secret);
      return paramForm(secrets, "Resume", (params) => act("resume", { params, sitting: run.sitting }));
    }

    return async () => {
      const run = await ask(path);
      const overview = run.sitting > 0 && (await ask(`${path}/overview`));
      const facts = [
        run.version && `version ${run.version}`,
        run.schedule && `schedule ${run.schedule}, due ${moment(run.due)}`,
        run.status === "queued" && `waiting in the queue since ${moment(run.queued)}`,
        run.stopping && "stopping",
        overview?.seconds_left > 0 && `about ${duration(Math.ceil(overview.seconds_left))} left`,
      ];
      const title = !overview && [el("h1", "", name, badge(run.status)), muted(`run ${id}`)];
      const error = run.error && run.error !== overview?.error && el("pre", "error", run.error);
      fill(about, title, muted(facts.filter(Boolean).join(" · ")), error);
      const state = JSON.stringify([run.can_cancel, run.stopping, run.can_resume, run.sitting]);
      if (state !== offered) actions.replaceChildren(await offer(run));
      offered = state;
      if (overview) drawRun(drawing, overview, source);
      return isOpen(run) ? 0.5 : 5;
    };
  }

  function signIn(complaint) {
    const token = { name: "token", type: "string", secret: true, help: "PIPECTL_TOKEN, or the file that `pipectl serve` names." };
    const form = paramForm([token], "Sign in", async (given) => {
      if (!/^[!-~]+$/.test((given.token ?? "").trim())) throw new Error("That is not a token.");
      sessionStorage.token = given.token.trim();
      route();
    });
    form.querySelector(".error").textContent = complaint;
    main.replaceChildren(el("div", "pipectl-run own narrow", section("Sign in", form)));
    form.querySelector("input").focus();
  }

  // Addresses: #/, #/pipelines/NAME and #/pipelines/NAME/runs/ID

  let [refresh, timer, turn] = [null, 0, 0];

  async function refreshNow() {
    const mine = ++turn;
    clearTimeout(timer);
    const [seconds, fault] = await refresh().then((wait) => [wait], (error) => [3, error]);
    if (mine !== turn) return;
    if (fault?.status === 401) return signOut("The daemon does not accept that token.");
    set(notice, { hidden: !fault, textContent: fault?.message });
    timer = setTimeout(refreshNow, 1000 * (document.hidden ? 15 : seconds));
  }

  function signOut(complaint) {
    sessionStorage.removeItem("token");
    route(complaint);
  }

  function route(complaint = "") {
    if (location.hash.startsWith("#token=")) {
      sessionStorage.token = decodeURIComponent(location.hash.slice("#token=".length));
      history.replaceState(null, "", "#/");
    }
    const [, , name, , run] = location.hash.split("/").map(decodeURIComponent);
    const crumbs = [link("", el("b", "", "pipectl")), name && link(pathOf(name), name), run && el("span", "", run)];
    nav.replaceChildren(...crumbs.filter(Boolean), sessionStorage.token ? button("", () => signOut(), "Sign out") : "");
    document.title = [run, name, "pipectl"].filter(Boolean).join(" · ");
    [notice.hidden, refresh] = [true, null];
    turn++;
    clearTimeout(timer);
    if (!sessionStorage.token) return signIn(complaint);
    refresh = run ? runView(name, run) : name ? pipelineView(name) : pipelinesView();
    refreshNow();
  }

  addEventListener("hashchange", () => route());
  document.addEventListener("visibilitychange", () => refresh && !document.hidden && refreshNow());
  route();
})();
