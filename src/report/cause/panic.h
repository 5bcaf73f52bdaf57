// The panics of Go and Rust.
#pragma once

#include "report/cause/scene.h"
#include "report/cause/verdict.h"

// False, with the verdict as it was, if the scene shows none.
bool panic_judge(const struct scene *scene, struct verdict *verdict);
