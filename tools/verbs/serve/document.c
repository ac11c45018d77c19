#include "verbs/serve/document.h"

#include <stdio.h>

#include "support/command.h"
#include "values/input.h"

bool node_has_children(struct node node)
{
    return (*node.start == '{' || *node.start == '[') && node.end - node.start > 2;
}

/* For a value within an object or an array. */
static const char *end_of(const char *at)
{
    for (int depth = 0;; at++) {
        if (depth == 0 && strchr(",]}", *at))
            return at;
        if (*at == '"')
            at = json_string_end(at) - 1;
        else if (*at == '[' || *at == '{')
            depth++;
        else if (*at == ']' || *at == '}')
            depth--;
    }
}

bool node_next(struct node parent, struct child *child)
{
    bool is_first = !child->node.end;
    if (is_first ? !node_has_children(parent) : *child->node.end != ',')
        return false;
    const char *at = is_first ? parent.start + 1 : child->node.end + 1;
    child->index += !is_first;
    if (*parent.start == '{') {
        child->name = (struct node){at, json_string_end(at)};
        at = child->name.end + 1;
    }
    child->node = (struct node){at, end_of(at)};
    return true;
}

static void append(struct sb_buffer *path, const char *text, size_t size)
{
    memcpy(must(sb_buffer_extend(path, size)), text, size);
}

void path_add_child(struct sb_buffer *path, const struct child *child)
{
    const char *name = child->name.start;
    if (!name) {
        char step[32];
        append(path, step, (size_t)snprintf(step, sizeof step, "[%zu]", child->index));
        return;
    }
    size_t size = (size_t)(child->name.end - name);
    if (size == 2 || memchr(name, '.', size) || memchr(name, '[', size)) {
        append(path, "[", 1);
        append(path, name, size);
        append(path, "]", 1);
        return;
    }
    if (path->size)
        append(path, ".", 1);
    append(path, name + 1, size - 2);
}

/* Moves to the child that is on the way, and adds its step to `walked`. */
static bool descend(struct node *node, struct sb_buffer *walked, const char *path)
{
    size_t before = walked->size;
    for (struct child child = {0}; node_next(*node, &child); walked->size = before) {
        path_add_child(walked, &child);
        /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): a step is never empty. */
        if (strncmp(path, (const char *)walked->data, walked->size) == 0 &&
            strchr(".[", path[walked->size])) {
            *node = child.node;
            return true;
        }
    }
    return false;
}

bool node_find(struct node root, const char *path, struct node *found)
{
    struct sb_buffer walked = {0};
    bool is_there = true;
    *found = root;
    while (is_there && path[walked.size])
        is_there = descend(found, &walked, path);
    sb_buffer_free(&walked);
    return is_there;
}
