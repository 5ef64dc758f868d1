// A transformer's forward pass in ggml.
#include <ggml-cpu.h>
#include <stdio.h>

enum { LAYERS = 2, TOKENS = 16, WIDTH = 64, HEADS = 4, HIDDEN = 256, WORDS = 100 };
typedef struct ggml_tensor *tensor;

static struct ggml_context *c;

static tensor linear(tensor x, int outputs, const char *name, int layer) {
    tensor weights = ggml_set_f32(ggml_new_tensor_2d(c, GGML_TYPE_F32, x->ne[0], outputs), 0.01F);
    return ggml_mul_mat(c, ggml_format_name(weights, "%s.%d", name, layer), x);
}

static tensor heads(tensor x, const char *name, int layer) {
    tensor split = ggml_reshape_3d(c, linear(x, WIDTH, name, layer), WIDTH / HEADS, HEADS, TOKENS);
    return ggml_permute(c, split, 0, 2, 1, 3);
}

int main(void) {
    c = ggml_init((struct ggml_init_params){.mem_size = 16 << 20});
    tensor x = ggml_set_f32(ggml_new_tensor_2d(c, GGML_TYPE_F32, WIDTH, TOKENS), 1);
    for (int i = 0; i < LAYERS; i++) {
        tensor attended = ggml_flash_attn_ext(c, heads(x, "query", i), heads(x, "key", i),
                                              heads(x, "value", i), NULL, 0.25F, 0, 0);
        x = ggml_add(c, x, linear(ggml_reshape_2d(c, attended, WIDTH, TOKENS), WIDTH, "out", i));
        x = ggml_add(c, x, linear(ggml_relu(c, linear(x, HIDDEN, "up", i)), WIDTH, "down", i));
    }
    x = linear(x, WORDS, "words", 0);
    struct ggml_cgraph *graph = ggml_new_graph(c);
    ggml_build_forward_expand(graph, x);
    enum ggml_status status = ggml_graph_compute_with_ctx(c, graph, 2);
    printf("(%d, %d)\n", (int)x->ne[1], (int)x->ne[0]);
    ggml_free(c);
    return status != GGML_STATUS_SUCCESS;
}
