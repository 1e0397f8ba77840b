#include "solar/methods/knox_thompson.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/numbers.h"

enum {
    REACH = 4, /* the longest step, in bins */
    MOST_STEPS = 2 * REACH * (REACH + 1),
    SWEEPS = 8,
    PLANES = 10, /* frames summed at once */
};

typedef struct step {
    int x, y;
    int64_t offset;   /* in a plane */
    skf_cfloat noise; /* what white noise of power 1 adds to its cross-spectrum, through the window */
} step;

typedef struct site {
    float radius;
    int64_t bin, place, mirror; /* in a half spectrum, in a plane, and that of the opposite frequency */
} site;

/* A plane holds the frequencies up to `limit` on both axes, 0 at its centre, inside a border of zeros, so
 * that a step is a plain offset. Only the rows from 0 up are summed over frames; the others are their mirror.
 */
struct skf_knox_thompson {
    const skf_spectra *spectra;
    int limit, side;
    double reach; /* the cut-off, in bins */
    int64_t area, centre;
    int step_count;
    step steps[MOST_STEPS]; /* one of each opposite pair */
    int64_t site_count;
    site *sites;            /* the bins below the cut-off, from the centre out */
    float *re, *im;         /* [PLANES] planes, a frame each; apart, so that products vectorise */
    float *sum_re, *sum_im; /* [steps] planes */
    float *power;           /* a plane */
    skf_cfloat *phasors;    /* a plane */
    skf_cfloat *links;      /* [sites][2 * steps]: weighted phase differences to each neighbour */
    skf_cfloat *anchors;    /* [sites]: the weighted phase of the mean */
};

static int outwards(const void *a, const void *b)
{
    const site *first = a, *second = b;
    if (first->radius != second->radius)
        return first->radius < second->radius ? -1 : 1;
    return first->bin < second->bin ? -1 : 1;
}

static void list_sites(skf_knox_thompson *self, double cutoff)
{
    const skf_fourier *fourier = self->spectra->fourier;
    for (int64_t bin = 1; bin < fourier->bins; bin++) {
        const int x = (int)(bin % fourier->columns);
        const int y = skf_fourier_signed((int)(bin / fourier->columns), fourier->n);
        const int64_t offset = (int64_t)y * self->side + x;
        if (fourier->radius[bin] < cutoff && x <= self->limit && abs(y) <= self->limit)
            self->sites[self->site_count++] =
                (site){fourier->radius[bin], bin, self->centre + offset, self->centre - offset};
    }
    qsort(self->sites, self->site_count, sizeof *self->sites, outwards);
}

static void list_steps(skf_knox_thompson *self)
{
    const skf_spectra *spectra = self->spectra;
    const skf_fourier *fourier = spectra->fourier;
    for (int64_t pixel = 0; pixel < fourier->pixels; pixel++)
        spectra->image[pixel] = spectra->window[pixel] * spectra->window[pixel];
    skf_fourier_forward(fourier, spectra->image, spectra->product);
    for (int x = 0; x <= REACH; x++)
        for (int y = x > 0 ? -REACH : 1; y <= REACH; y++)
            if (x * x + y * y <= REACH * REACH) {
                const skf_cfloat leak =
                    spectra->product[(y + fourier->n) % fourier->n * fourier->columns + x];
                self->steps[self->step_count++] =
                    (step){x, y, (int64_t)y * self->side + x,
                           skf_cscale(skf_conj(leak), 1 / spectra->product[0].re)};
            }
}

skf_status skf_knox_thompson_create(skf_workspace *workspace, const skf_spectra *spectra,
                                    skf_knox_thompson **solver)
{
    skf_arena *arena = &workspace->arena;
    const skf_fourier *fourier = &workspace->fourier;
    skf_knox_thompson *self = *solver = SKF_TAKE(arena, 1, skf_knox_thompson);
    SKF_TRY(skf_arena_status(arena, "cross-spectra"));
    self->spectra = spectra;
    self->reach = workspace->setup.cutoff * fourier->n;
    self->limit = (int)skf_min((int)self->reach, (fourier->n - 1) / 2);
    self->side = 2 * (self->limit + REACH) + 1;
    self->area = (int64_t)self->side * self->side;
    self->centre = self->area / 2;
    list_steps(self);

    self->sites = SKF_TAKE(arena, fourier->bins, site);
    self->re = SKF_TAKE(arena, PLANES * self->area, float);
    self->im = SKF_TAKE(arena, PLANES * self->area, float);
    self->sum_re = SKF_TAKE(arena, self->area * self->step_count, float);
    self->sum_im = SKF_TAKE(arena, self->area * self->step_count, float);
    self->power = SKF_TAKE(arena, self->area, float);
    self->phasors = SKF_TAKE(arena, self->area, skf_cfloat);
    self->links = SKF_TAKE(arena, fourier->bins * 2 * self->step_count, skf_cfloat);
    self->anchors = SKF_TAKE(arena, fourier->bins, skf_cfloat);
    SKF_TRY(skf_arena_status(arena, "cross-spectra"));
    list_sites(self, workspace->setup.cutoff);
    return skf_ok();
}

/* Of two frames, whose planes lie `area` apart. More would not fit the registers. */
static void add_products(const float *restrict re, const float *restrict im, int64_t area, int64_t offset,
                         int64_t count, float *restrict sum_re, float *restrict sum_im)
{
    for (int64_t i = 0, j = area; i < count; i++, j++) {
        sum_re[i] += re[i] * re[i + offset] + im[i] * im[i + offset] +
                     (re[j] * re[j + offset] + im[j] * im[j + offset]);
        sum_im[i] += im[i] * re[i + offset] - re[i] * im[i + offset] +
                     (im[j] * re[j + offset] - re[j] * im[j + offset]);
    }
}

/* A row's frequencies below the cut-off reach this far to either side. */
static int half_row(const skf_knox_thompson *self, int y)
{
    return (int)fmin(ceil(sqrt(fmax(self->reach * self->reach - y * y, 1))) - 1, self->limit);
}

/* Only the rows that are summed. A plane beyond the last frame is 0. */
static void fill_plane(skf_knox_thompson *self, int plane, int frame)
{
    const skf_fourier *fourier = self->spectra->fourier;
    const float is_there = frame < self->spectra->frames;
    const skf_cfloat *spectrum = skf_spectrum(self->spectra, (int)skf_min(frame, self->spectra->frames - 1));
    for (int y = (int)skf_max(-2 * REACH, -self->limit); y <= self->limit; y++) {
        const skf_cfloat *right = spectrum + (int64_t)((fourier->n + y) % fourier->n) * fourier->columns;
        const skf_cfloat *left = spectrum + (int64_t)((fourier->n - y) % fourier->n) * fourier->columns;
        const int64_t middle = plane * self->area + self->centre + (int64_t)y * self->side;
        float *re = self->re + middle, *im = self->im + middle;
        for (int x = 0, half = half_row(self, y); x <= half; x++) {
            re[-x] = is_there * left[x].re;
            im[-x] = -is_there * left[x].im;
            re[x] = is_there * right[x].re;
            im[x] = is_there * right[x].im;
        }
    }
    self->re[plane * self->area + self->centre] = self->im[plane * self->area + self->centre] = 0;
}

/* Sums F(f) F*(f + d) over frames. The sums are larger than a core's cache, so each visit adds several. */
static void sum_cross_spectra(skf_knox_thompson *self)
{
    const int64_t first = self->centre - (int64_t)REACH * self->side;
    for (int s = 0; s < self->step_count; s++) {
        memset(self->sum_re + s * self->area + first, 0, (self->area - first) * sizeof(float));
        memset(self->sum_im + s * self->area + first, 0, (self->area - first) * sizeof(float));
    }
    for (int frame = 0; frame < self->spectra->frames; frame += PLANES) {
        const int planes = (int)skf_round_up(skf_min(PLANES, self->spectra->frames - frame), 2);
        for (int plane = 0; plane < planes; plane++)
            fill_plane(self, plane, frame + plane);
        for (int y = -REACH / 2; y <= self->limit; y++) {
            const int64_t half = half_row(self, y), start = self->centre + (int64_t)y * self->side - half;
            for (int s = 0; s < self->step_count; s++)
                for (int64_t at = start; at < start + planes * self->area; at += 2 * self->area)
                    add_products(self->re + at, self->im + at, self->area, self->steps[s].offset,
                                 skf_round_up(2 * half + 1, 4), self->sum_re + s * self->area + start,
                                 self->sum_im + s * self->area + start);
        }
    }
}

/* <F(f) F*(f + d)> at the place of f. For a real image, it is the same at -f - d. */
static skf_cfloat cross_spectrum(const skf_knox_thompson *self, int s, int64_t place, float noise)
{
    const step *by = &self->steps[s];
    const int64_t at = s * self->area + skf_max(place, 2 * self->centre - place - by->offset);
    const skf_cfloat sum = {self->sum_re[at], self->sum_im[at]};
    return skf_csub(skf_cscale(sum, 1 / (float)self->spectra->frames), skf_cscale(by->noise, noise));
}

/* The phase of a mean product, weighted by the inverse of its variance, which follows from the coherence
 * of its two factors, whose powers multiply to `powers`. */
static skf_cfloat weigh(skf_cfloat product, double powers)
{
    const double ceiling = 0.98,
                 modulus = sqrt((double)product.re * product.re + (double)product.im * product.im);
    if (!(powers > 0 && modulus > 0))
        return (skf_cfloat){0, 0};
    const double coherence = fmin(modulus * modulus / powers, ceiling);
    return skf_cscale(product, (float)(coherence / (1 - coherence) / modulus));
}

static void weigh_links(skf_knox_thompson *self, const skf_moments *moments)
{
    for (const site *at = self->sites; at < self->sites + self->site_count; at++)
        self->power[at->place] = self->power[at->mirror] = moments->power[at->bin];
    skf_cfloat *link = self->links;
    for (int64_t i = 0; i < self->site_count; i++) {
        const int64_t place = self->sites[i].place;
        const double power = self->power[place];
        self->anchors[i] = weigh(moments->mean[self->sites[i].bin], power);
        for (int s = 0; s < self->step_count; s++) {
            const int64_t ahead = place + self->steps[s].offset, behind = place - self->steps[s].offset;
            *link++ = weigh(cross_spectrum(self, s, place, moments->noise), power * self->power[ahead]);
            *link++ =
                weigh(skf_conj(cross_spectrum(self, s, behind, moments->noise)), power * self->power[behind]);
        }
    }
}

/* Gives each frequency the weighted mean of what its neighbours say. In the first sweep only those nearer
 * the centre have a say, which is the classical recursion; later sweeps spread its errors out. */
static void sweep(skf_knox_thompson *self)
{
    const skf_cfloat *link = self->links;
    for (int64_t i = 0; i < self->site_count; i++) {
        const skf_cfloat *here = self->phasors + self->sites[i].place;
        skf_cfloat sum = self->anchors[i];
        for (int s = 0; s < self->step_count; s++, link += 2) {
            const int64_t offset = self->steps[s].offset;
            sum = skf_cadd(sum, skf_cadd(skf_cmul(link[0], here[offset]), skf_cmul(link[1], here[-offset])));
        }
        self->phasors[self->sites[i].place] = skf_cunit(sum);
        self->phasors[self->sites[i].mirror] = skf_conj(*here);
    }
}

void skf_knox_thompson_solve(skf_knox_thompson *solver, const skf_moments *moments, skf_cfloat *phasors)
{
    sum_cross_spectra(solver);
    weigh_links(solver, moments);
    memset(solver->phasors, 0, solver->area * sizeof *solver->phasors);
    for (int i = 0; i < SWEEPS; i++)
        sweep(solver);
    memset(phasors, 0, solver->spectra->fourier->bins * sizeof *phasors);
    for (const site *at = solver->sites; at < solver->sites + solver->site_count; at++)
        phasors[at->bin] = solver->phasors[at->place];
}
