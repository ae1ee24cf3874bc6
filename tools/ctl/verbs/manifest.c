#include "tools/ctl/verbs/manifest.h"

#include "proto/memory.h"

#include <errno.h>
#include <sys/stat.h>

enum {
    FORMAT = 1
};

void manifest_encode(const struct buffer *files, struct buffer *text)
{
    json_t *list = json_array();
    for (size_t i = 0; i < BUFFER_COUNT(files, struct backup_file); i++) {
        const struct backup_file *file = &BUFFER_ITEMS(files, struct backup_file)[i];
        json_array_append_new(list, json_pack("{ss so}", "name", strrchr(file->path, '/') + 1,
                                              "slots", json_slot_ranges(&file->slots)));
    }
    json_t *manifest = json_pack("{si so}", "format", FORMAT, "files", list);
    char *encoded = json_dumps(manifest, 0);
    buffer_printf(text, "%s\n", encoded);
    free(encoded);
    json_decref(manifest);
}

static bool read_file(json_t *entry, const char *folder, struct backup_file *file)
{
    const char *name;
    json_t *ranges;
    if (json_unpack(entry, "{ss so}", "name", &name, "slots", &ranges) != 0 ||
        !json_is_array(ranges) || strchr(name, '/') != NULL)
        return false;
    struct buffer path = {0};
    buffer_printf(&path, "%s/%s", folder, name);
    file->path = path.data;
    for (size_t i = 0; i < json_array_size(ranges); i++) {
        int first, last;
        if (json_unpack(json_array_get(ranges, i), "[ii!]", &first, &last) != 0 || first < 0 ||
            first > last || last >= SLOT_COUNT)
            return false;
        slot_set_add_range(&file->slots, (struct slot_range){(unsigned)first, (unsigned)last});
    }
    return true;
}

static struct backup_file *add_file(struct buffer *files)
{
    return memset(BUFFER_PUSH(files, struct backup_file), 0, sizeof(struct backup_file));
}

static json_t *load(const char *path, json_error_t *error)
{
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        snprintf(error->text, sizeof error->text, "%s", strerror(errno));
        return NULL;
    }
    char mark[3];
    if (fread(mark, 1, sizeof mark, file) != sizeof mark || memcmp(mark, "\xef\xbb\xbf", 3) != 0)
        fseek(file, 0, SEEK_SET);
    json_t *value = json_loadf(file, 0, error);
    fclose(file);
    return value;
}

static bool read_folder(struct ctl *ctl, const char *folder, struct buffer *files)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s/" MANIFEST_NAME, folder);

    json_error_t load_error;
    json_t *manifest = load(path.data, &load_error);
    json_t *list = json_object_get(manifest, "files");
    bool is_valid = json_integer_value(json_object_get(manifest, "format")) == FORMAT &&
                    json_array_size(list) > 0;
    for (size_t i = 0; is_valid && i < json_array_size(list); i++)
        is_valid = read_file(json_array_get(list, i), folder, add_file(files));
    if (!is_valid)
        failure_set(&ctl->failure, "%s is not a whole backup of a cluster: %s: %s", folder,
                    MANIFEST_NAME,
                    manifest != NULL ? "it does not list files and their slots" : load_error.text);
    json_decref(manifest);
    buffer_free(&path);
    return is_valid;
}

bool manifest_read(struct ctl *ctl, const char *path, struct buffer *files)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return STOP(ctl, "cannot read %s: %s", path, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return read_folder(ctl, path, files);
    if (!S_ISREG(status.st_mode))
        return STOP(ctl, "%s is neither a file nor a folder", path);
    struct backup_file *file = add_file(files);
    file->path = memory_copy_text(slice_of(path));
    slot_set_add_range(&file->slots, (struct slot_range){0, SLOT_COUNT - 1});
    return true;
}

void manifest_free(struct buffer *files)
{
    for (size_t i = 0; i < BUFFER_COUNT(files, struct backup_file); i++)
        free(BUFFER_ITEMS(files, struct backup_file)[i].path);
    buffer_free(files);
}
