#include "node/admin/info/scripting.h"

#include "node/admin/common/info_text.h"

static void write_memory(void *scripting, struct buffer *text)
{
    struct scripting_usage usage = scripting_usage(scripting);
    info_bytes(text, "used_memory_lua", usage.script_vm_bytes);
    info_count(text, "used_memory_vm_eval", usage.script_vm_bytes);
    info_count(text, "used_memory_vm_functions", usage.function_vm_bytes);
    info_bytes(text, "used_memory_vm_total", usage.script_vm_bytes + usage.function_vm_bytes);
    info_bytes(text, "used_memory_scripts", scripting_cache_bytes(scripting));
    info_count(text, "number_of_cached_scripts", usage.script_count);
    info_count(text, "number_of_functions", usage.function_count);
    info_count(text, "number_of_libraries", usage.library_count);
}

static void write_stats(void *scripting, struct buffer *text)
{
    info_count(text, "evicted_scripts", scripting_usage(scripting).evicted_scripts);
}

static size_t measure_cache(void *scripting)
{
    return scripting_cache_bytes(scripting);
}

void scripting_add_to_admin(struct scripting *scripting, struct admin *admin)
{
    admin_add_info(admin, "memory", write_memory, scripting);
    admin_add_info(admin, "stats", write_stats, scripting);
    admin_add_memory(admin, "used_memory_scripts_eval", measure_cache, scripting);
}
