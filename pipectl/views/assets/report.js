// Feeds run.js from the data that views/page.py put in the page.
(() => {
  const { run, kinds, rows, omitted, logs, everyLog } = JSON.parse(document.getElementById("data").textContent);
  const logOf = new Map(logs);
  const tasks = rows.map(([name, kind, offset, microseconds, metrics, error]) => {
    const [stage, status, reasons, attempts] = kinds[kind];
    const started = offset === null ? 0 : run.started + offset / 1e6;
    return { name, stage, status, reasons, attempts, started, seconds: microseconds / 1e6, metrics, error };
  });
  const root = document.getElementById("run");
  drawRun(root, run, {
    local: true,
    tasks({ stage, status, text, offset, limit }) {
      const wanted = text.toLowerCase();
      const matches = tasks.filter(
        (task) =>
          (!stage || task.stage === stage || task.stage.startsWith(`${stage}/`)) &&
          (!status || task.status === status) &&
          task.name.toLowerCase().includes(wanted),
      );
      return { total: matches.length, tasks: matches.slice(offset, offset + limit) };
    },
    log(name) {
      if (logOf.has(name) || everyLog) return logOf.get(name);
      throw new Error("this page has no room for every log; `pipectl logs` shows this one, if there is any");
    },
  });
  if (omitted) {
    root.firstChild.append(drawRun.muted(`${drawRun.number(omitted)} tasks are not in the list; \`pipectl status --json\` has them all.`));
  }
})();
