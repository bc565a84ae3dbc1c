"use strict";
// Every frame is already on the page. This only shows the ones that match the controls.
for (const form of document.forms) {
  const frames = Array.from(form.querySelectorAll("[data-when]"), (element) => ({
    element,
    conditions: element.dataset.when.split(" ").map((text) => text.match(/^(\w+)(>?=)(\d+)$/)),
  }));
  const slider = form.querySelector("input[type=range]");
  const play = form.querySelector("button");
  let timer = null;

  const show = () => {
    const positions = Object.fromEntries(new FormData(form));
    const holds = ([, name, test, value]) =>
      test === "=" ? +positions[name] === +value : +positions[name] >= +value;
    for (const { element, conditions } of frames) {
      element.classList.toggle("on", conditions.every(holds));
    }
    slider.setAttribute("aria-valuetext", form.querySelector("output .on").textContent);
  };
  const pause = () => {
    clearInterval(timer);
    timer = null;
    play.textContent = play.dataset.play;
  };
  const advance = () => {
    slider.stepUp();
    show();
    if (slider.value === slider.max) pause();
  };

  play.addEventListener("click", () => {
    if (timer !== null) return pause();
    if (slider.value === slider.max) slider.value = 0;
    show();
    play.textContent = play.dataset.pause;
    timer = setInterval(advance, Math.min(900, 7000 / slider.max));
  });
  slider.addEventListener("input", pause);
  form.addEventListener("input", show);
  form.addEventListener("submit", (event) => event.preventDefault());
  show();
}
