/* The page's own files, which are in the program, and the plotting library, which is the system's.
 */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "verbs/serve/answers.h"
#include "verbs/serve/page_files.h"

static const char *const own_files[][2] = {PAGE_FILES};
static const char *const system_files[][2] = {
    {"dygraph.js", DYGRAPHS_DIR "/dygraph.min.js"},
    {"dygraph.css", DYGRAPHS_DIR "/dygraph.min.css"},
};

static const char *type_of(const char *name)
{
    if (strstr(name, ".js"))
        return "text/javascript; charset=utf-8";
    if (strstr(name, ".css"))
        return "text/css; charset=utf-8";
    return strstr(name, ".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

static int fail_missing(const char *path)
{
    return sb_fail_errno("the page has no plots without %s, from the package libjs-dygraphs", path);
}

int files_check(void)
{
    return access(system_files[0][1], R_OK) < 0 ? fail_missing(system_files[0][1]) : 0;
}

static enum MHD_Result send_from_disk(struct MHD_Connection *connection, const char *path)
{
    struct stat file;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && fstat(fd, &file) == 0)
        return http_send(connection, MHD_HTTP_OK, type_of(strrchr(path, '/')),
                         MHD_create_response_from_fd((size_t)file.st_size, fd));
    fail_missing(path);
    sb_close(&fd);
    return http_refuse(connection, MHD_HTTP_NOT_FOUND);
}

enum MHD_Result answer_file(struct MHD_Connection *connection, const char *path)
{
    const char *name = strcmp(path, "/") == 0 ? "index.html" : path + (*path == '/');
    for (size_t i = 0; i < SB_COUNT(own_files); i++) {
        char *text = (char *)own_files[i][1];
        if (strcmp(name, own_files[i][0]) == 0)
            return http_send(
                connection, MHD_HTTP_OK, type_of(name),
                MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_PERSISTENT));
    }
    for (size_t i = 0; i < SB_COUNT(system_files); i++)
        if (strcmp(name, system_files[i][0]) == 0)
            return send_from_disk(connection, system_files[i][1]);
    sb_error_constant("there is no such page: try /, /api/dump, /api/watch or /metrics");
    return http_refuse(connection, MHD_HTTP_NOT_FOUND);
}
